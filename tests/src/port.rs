//! Loopback ports for programs that must be told their port before they start.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};

/// A TCP port that stays ours even while nothing listens on it, as during a restart.
pub(crate) struct Port {
    pub number: u16,
    /// The UDP port of the same number is the lock that other runs of this harness respect.
    _claim: UdpSocket,
}

impl Port {
    pub fn claim() -> Port {
        for _ in 0..1000 {
            // Below the range that the kernel hands to outgoing connections.
            let number = fastrand::u16(15_000..30_000);
            let address = (Ipv4Addr::LOCALHOST, number);
            if let Ok(claim) = UdpSocket::bind(address)
                && TcpListener::bind(address).is_ok()
            {
                return Port { number, _claim: claim };
            }
        }
        panic!("found no free loopback port");
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }
}
