//! Delivers messages at least once. Those that wait are kept in a ConfigMap, for the next leader.

use super::publish;
use crate::replica::Replica;
use reserve_cluster::{Error, Kind};
use reserve_model::{
    notice::Message,
    reservation::lease::{UNDELIVERED, Undelivered},
};
use serde_json::{Value, json};
use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};
use tokio::sync::Notify;

const CONFIG_MAP: &str = "reserve-outbox";
/// Beyond this many, the oldest are given up.
const MOST_WAITING: usize = 2000;
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

pub struct Outbox {
    replica: Arc<Replica>,
    queue: Mutex<Queue>,
    posted: Notify,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Message>,
    /// The last ids that were delivered, since a task that has to try again posts again.
    delivered: VecDeque<String>,
}

impl Outbox {
    pub fn new(replica: &Arc<Replica>) -> Self {
        Self { replica: replica.clone(), queue: Mutex::default(), posted: Notify::new() }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the API server, and never for the receiver.
    pub async fn post(&self, mut messages: Vec<Message>) {
        messages.retain(|new| {
            let Queue { waiting, delivered } = &*self.queue();
            !waiting.iter().map(|it| &it.id).chain(delivered).any(|id| *id == new.id)
        });
        if messages.is_empty() || self.replica.receiver.is_none() {
            return;
        }
        let now = self.replica.api.now();
        self.store(
            messages
                .iter()
                .map(|it| (it.id.clone(), json!((now, it)).to_string().into()))
                .collect(),
        )
        .await;
        let dropped = self.enqueue(messages);
        self.replica.metrics.dropped_messages.inc_by(dropped.len() as u64);
        self.store(dropped.into_iter().map(|message| (message.id, Value::Null)).collect()).await;
    }

    /// Gives back those that there is no room for.
    fn enqueue(&self, messages: Vec<Message>) -> Vec<Message> {
        let waiting = &mut self.queue().waiting;
        waiting.extend(messages);
        let dropped = waiting.drain(..waiting.len().saturating_sub(MOST_WAITING)).collect();
        self.replica.metrics.undelivered.set(waiting.len() as i64);
        self.posted.notify_one();
        dropped
    }

    /// A message that cannot be stored is still delivered, unless this replica ends first.
    async fn store(&self, data: serde_json::Map<String, Value>) {
        if data.is_empty() {
            return;
        }
        let (Replica { api, namespace, .. }, object) =
            (&*self.replica, json!({"metadata": {"name": CONFIG_MAP}, "data": data}));
        let stored = match api.patch(&Kind::CONFIG_MAP.object(namespace, CONFIG_MAP), &object).await
        {
            Err(error) if error.is(404) => api
                .create::<Value>(&Kind::CONFIG_MAP.collection(namespace), &object)
                .await
                .map(drop),
            result => result,
        };
        if let Err(error) = stored {
            tracing::warn!(%error, "cannot keep waiting messages for the next leader");
        }
    }

    async fn load(&self) -> Result<Vec<Message>, Error> {
        let Replica { api, namespace, .. } = &*self.replica;
        let stored: Value =
            api.get(&Kind::CONFIG_MAP.object(namespace, CONFIG_MAP)).await?.unwrap_or_default();
        let entries = stored["data"].as_object().into_iter().flat_map(|data| data.values());
        let mut entries: Vec<(jiff::Timestamp, Message)> =
            entries.filter_map(|it| serde_json::from_str(it.as_str()?).ok()).collect();
        entries.sort_by_key(|(posted, _)| *posted);
        Ok(entries.into_iter().map(|(_, message)| message).collect())
    }

    pub async fn deliver(self: Arc<Self>) {
        let Some(receiver) = self.replica.receiver.clone() else {
            publish(&self.replica, UNDELIVERED, None::<Undelivered>).await;
            return std::future::pending().await;
        };
        let (mut loaded, mut shown, mut pause) = (false, None, Duration::ZERO);
        loop {
            if !loaded {
                let stored = self
                    .load()
                    .await
                    .map_err(|error| tracing::warn!(%error, "cannot read the waiting messages"));
                loaded = stored.is_ok();
                let mut stored = stored.unwrap_or_default();
                stored.retain(|old| self.queue().waiting.iter().all(|it| it.id != old.id));
                if !stored.is_empty() {
                    self.enqueue(stored);
                }
            }
            let next = self.queue().waiting.front().cloned();
            let failure = match &next {
                Some(message) => self.send(receiver.clone(), message).await.err(),
                None => None,
            };
            let state =
                failure.map(|why| Undelivered { messages: self.queue().waiting.len(), why });
            pause = state.as_ref().map_or(Duration::ZERO, |_| {
                (pause * 2).clamp(Duration::from_millis(500), LONGEST_PAUSE)
            });
            if shown.as_ref() != Some(&state)
                && publish(&self.replica, UNDELIVERED, state.as_ref()).await
            {
                shown = Some(state);
            }
            tokio::time::sleep(pause).await;
            if next.is_none() {
                _ = tokio::time::timeout(LONGEST_PAUSE, self.posted.notified()).await;
            }
        }
    }

    async fn send(
        &self,
        receiver: crate::receiver::Receiver,
        message: &Message,
    ) -> Result<(), String> {
        let body = json!(message).to_string();
        let sent = tokio::task::spawn_blocking(move || receiver.post(&body)).await;
        let sent = sent.unwrap_or_else(|error| Err(error.to_string()));
        {
            let Queue { waiting, delivered } = &mut *self.queue();
            waiting.retain(|other| other.id != message.id);
            match &sent {
                Ok(()) => delivered.push_front(message.id.clone()),
                // To the back, so that one which the receiver will never take holds up no other.
                Err(_) => waiting.push_back(message.clone()),
            }
            delivered.truncate(MOST_WAITING);
            self.replica.metrics.undelivered.set(waiting.len() as i64);
        }
        sent.inspect_err(|why| tracing::warn!(why, id = message.id, "cannot deliver a message"))?;
        self.store([(message.id.clone(), Value::Null)].into_iter().collect()).await;
        Ok(())
    }
}
