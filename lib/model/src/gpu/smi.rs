//! Reads the output of `nvidia-smi -q -x`. A figure that is not a number is `None`, never zero.

use crate::words;
use roxmltree::{Document, Node, ParsingOptions};

/// Deeper than any real report, and shallow enough for a parser that recurses.
const MAX_DEPTH: usize = 64;

#[derive(Debug, Default, PartialEq)]
pub struct Report {
    pub attached: Option<usize>,
    pub gpus: Vec<Device>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Device {
    /// Its PCI address.
    pub id: String,
    pub product: Option<String>,
    pub used_mib: Option<u64>,
    pub mig_devices: usize,
    /// `None` when the report has no readable list.
    pub clients: Option<Vec<Client>>,
}

/// A process that the driver lists.
#[derive(Debug, Default, PartialEq)]
pub struct Client {
    pub pid: Option<u32>,
    /// `C`, `G`, `M`, `O`, or a combination.
    pub kind: String,
    /// Its program. The arguments, which may hold secrets, are dropped here.
    pub program: String,
    pub used_mib: Option<u64>,
}

fn children<'a>(node: Node<'a, 'a>, name: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| child.has_tag_name(name))
}

fn text<'a>(node: Node<'a, 'a>, name: &'a str) -> Option<&'a str> {
    Some(children(node, name).next()?.text()?.trim())
}

fn mib(text: Option<&str>) -> Option<u64> {
    text?.strip_suffix("MiB")?.trim().parse().ok()
}

/// An upper bound on how deep the elements of `xml` nest.
fn depth(xml: &str) -> usize {
    let (mut depth, mut deepest) = (0usize, 0);
    for tag in xml.split('<').skip(1) {
        let inside = tag.split('>').next().unwrap_or_default();
        if inside.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !inside.starts_with(['?', '!'])
            && (!inside.ends_with('/') || inside.contains(['"', '\'']))
        {
            depth += 1;
            deepest = deepest.max(depth);
        }
    }
    deepest
}

impl Report {
    /// The error says what is wrong. It quotes no more than a first line that is not XML.
    pub fn parse(xml: &str) -> Result<Self, String> {
        let xml = xml.trim();
        if !xml.starts_with('<') {
            return Err(match xml.lines().next() {
                Some(line) => {
                    format!("nvidia-smi printed {} in place of a report", words::quoted(line))
                }
                None => "nvidia-smi printed nothing".into(),
            });
        }
        // A real report has none of these, and each could hide elements or multiply them.
        if ["<!ENTITY", "<!--", "<![CDATA["].iter().any(|markup| xml.contains(markup))
            || xml.matches("<?").count() > 1
            || depth(xml) > MAX_DEPTH
        {
            return Err("nvidia-smi's report holds markup that no driver writes".into());
        }
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let document = Document::parse_with_options(xml, options).map_err(|error| {
            format!("nvidia-smi's report is cut off or malformed (line {})", error.pos().row)
        })?;
        let root = document.root_element();
        if !root.has_tag_name("nvidia_smi_log") {
            return Err("this is not the output of `nvidia-smi -q -x`".into());
        }
        let attached = text(root, "attached_gpus").and_then(|count| count.parse().ok());
        Ok(Self { attached, gpus: children(root, "gpu").map(Device::read).collect() })
    }
}

impl Device {
    fn read(gpu: Node) -> Self {
        // MIG devices have their own fb_memory_usage, so only a direct child is the GPU's.
        let used = |node: Node| {
            mib(children(node, "fb_memory_usage").next().and_then(|usage| text(usage, "used")))
        };
        let migs: Vec<_> =
            children(gpu, "mig_devices").flat_map(|list| children(list, "mig_device")).collect();
        let in_migs = migs.iter().try_fold(0u64, |sum, mig| Some(sum.saturating_add(used(*mig)?)));
        // Anywhere below the GPU, in case a later driver lists them under their MIG device.
        let clients: Vec<_> = gpu
            .descendants()
            .filter(|node| node.has_tag_name("process_info"))
            .map(Client::read)
            .collect();
        let blank = |list: Node| {
            list.children()
                .all(|child| child.is_text() && child.text().is_none_or(|t| t.trim().is_empty()))
        };
        let listed = !clients.is_empty() || children(gpu, "processes").next().is_some_and(blank);
        Self {
            id: gpu.attribute("id").unwrap_or_default().into(),
            product: text(gpu, "product_name").map(String::from),
            used_mib: used(gpu).zip(in_migs).map(|(whole, parts)| whole.max(parts)),
            mig_devices: migs.len(),
            clients: listed.then_some(clients),
        }
    }
}

impl Client {
    fn read(process: Node) -> Self {
        let name = text(process, "process_name").unwrap_or_default();
        // "[Not Found]" and "Insufficient Permissions" stand where a name could not be read.
        let unreadable = name.starts_with('[') || name == "N/A" || name.starts_with("Insufficient");
        Self {
            pid: text(process, "pid").and_then(|pid| pid.parse().ok()),
            kind: text(process, "type").unwrap_or_default().into(),
            program: name
                .split_whitespace()
                .next()
                .filter(|_| !unreadable)
                .unwrap_or_default()
                .into(),
            used_mib: mib(text(process, "used_memory")),
        }
    }
}
