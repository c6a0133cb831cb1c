//! `explain`.

use crate::{
    args::{Connection, DataOutput, file},
    command::Exit,
    render::{self, explain::Explanations, terminal},
};
use anyhow::{Context, Result, ensure};
use reserve_cluster::{Api, Kind, Query, installation, kueue, observe};
use reserve_model::{
    admission::Index,
    input::{Documents, templates},
    k8s::{
        Pod, is_dns_name,
        kueue::{QUEUE_LABEL, Workload},
    },
    quoted,
    reservation::installation::Exemptions,
    status::answer::Question,
    text,
};
use serde::Deserialize;
use serde_json::Value;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A pod: NAME or NAMESPACE/NAME. Or the pods of a Job: job/NAME
    #[arg(required_unless_present = "filename")]
    pod: Option<String>,
    /// A file, or - for stdin, with pods or anything that has a pod template
    #[arg(short, long, value_name = "FILE", conflicts_with = "pod")]
    filename: Option<PathBuf>,
    /// The namespace, where the pod or file names none [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    #[command(flatten)]
    output: DataOutput,
}

/// A pod to explain.
struct Subject {
    /// Such as `Deployment team-a/web`.
    title: String,
    pod: Pod,
    /// Why the scheduler has not placed it.
    schedulers_words: Option<String>,
    /// Its job's, if Kueue has that.
    workload: Option<Workload>,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let documents = args.filename.as_deref().map(file::documents).transpose()?;
    let api = connection.connect().await?;
    let namespace = args.namespace.unwrap_or_else(|| api.client().default_namespace().into());
    let mut warnings = Vec::new();
    let mut subjects = match documents {
        Some(documents) => in_file(&documents, &namespace, &mut warnings)?,
        None => in_cluster(&api, &args.pod.unwrap_or_default(), &namespace, &mut warnings).await?,
    };

    let exemptions = exemptions(&api, &mut warnings).await;
    let daemon_set_controller = exemptions.daemon_set_controllers.first().cloned();
    let namespaces = subjects.iter().map(|subject| &*subject.pod.meta.namespace).collect();
    let index = installation::index(&api, exemptions, Some(namespaces)).await?;
    render::zone::settle(index.reservations().shared_zone(None));
    let pending = prepare_for_lending(&api, &index, &mut subjects, &mut warnings).await;

    let mut pods = Vec::new();
    for Subject { title, pod, schedulers_words, workload } in subjects {
        let now = api.second();
        let creator = creator(&pod, daemon_set_controller.as_deref());
        let explanation = index.explain(title, &pod, &creator, &pending, api.now());
        let is_stored = !pod.meta.uid.is_empty();
        let forecasts =
            if is_stored { observe::forecasts(&api, &index, &pod).await } else { vec![] };
        let question = Question {
            pod: &pod,
            schedulers_words: schedulers_words.as_deref(),
            workload: workload.as_ref(),
            forecasts: &forecasts,
            index: &index,
            now,
        };
        pods.push(question.answer(explanation));
    }
    warnings.dedup();
    warnings.iter().for_each(|warning| terminal::warn(warning));
    render::emit(args.output.format, &Explanations { pods, warnings })?;
    Ok(Exit::Done)
}

fn in_file(
    documents: &Documents,
    namespace: &str,
    warnings: &mut Vec<String>,
) -> Result<Vec<Subject>> {
    let allowance = documents.allowance();
    let mut subjects = Vec::new();
    for object in documents.mentioning("containers") {
        let (kind, object) = object?;
        let found = templates(kind, &object, namespace, &allowance)
            .with_context(|| format!("in {}", documents.title))?;
        let version = object["apiVersion"].as_str().unwrap_or_default();
        let is_built_in = kind == "Pod" || matches!(version, "v1" | "apps/v1" | "batch/v1");
        if !found.is_empty() && !is_built_in {
            warnings.push(format!(
                "A {kind}'s operator may add labels that the file does not show. Explain one of \
                 its pods to be sure."
            ));
        }
        let subject = |(title, pod)| Subject { title, pod, schedulers_words: None, workload: None };
        subjects.extend(found.into_iter().map(subject));
    }
    ensure!(
        !subjects.is_empty(),
        "{} has no pod and no pod template: give a Pod, Deployment, Job or the like",
        documents.title
    );
    Ok(subjects)
}

/// `typed` is a pod or a Job, as `kubectl get -o name` prints it or with a namespace.
async fn in_cluster(
    api: &Api,
    typed: &str,
    namespace: &str,
    warnings: &mut Vec<String>,
) -> Result<Vec<Subject>> {
    let (prefix, name) = typed.rsplit_once('/').unwrap_or(("pod", typed));
    ensure!(is_dns_name(name), "{} is not a pod's name: for a file, use -f", quoted(name));
    let pod = match prefix {
        "job.batch" | "jobs.batch" => return job(api, namespace, name, warnings).await,
        // It may be a namespace of that name, too.
        "job" | "jobs" => match one_pod(api, prefix, name).await {
            Ok(pod) => pod,
            Err(_) => return job(api, namespace, name, warnings).await,
        },
        "pod" | "pods" | "po" => one_pod(api, namespace, name).await?,
        _ => one_pod(api, prefix.rsplit('/').next().unwrap_or(prefix), name).await?,
    };
    let mut subject = stored_subject(&pod)?;
    let meta = &subject.pod.meta;
    if meta.labels.has(QUEUE_LABEL) && !subject.pod.spec.scheduling_gates.is_empty() {
        let workloads = kueue::workloads(api, &meta.namespace).await.unwrap_or_default();
        subject.workload = workloads.into_iter().find(|it| it.is_for(&meta.uid));
    }
    Ok(vec![subject])
}

async fn one_pod(api: &Api, namespace: &str, name: &str) -> Result<Value> {
    api.get(&Kind::POD.object(namespace, name)).await?.with_context(|| {
        format!(
            "namespace {namespace} has no pod {name}: give its namespace with -n, or a file with -f"
        )
    })
}

/// The pods of a Job, without those that have finished if others have not. With no pod, its template.
async fn job(
    api: &Api,
    namespace: &str,
    name: &str,
    warnings: &mut Vec<String>,
) -> Result<Vec<Subject>> {
    let labels = format!("batch.kubernetes.io/job-name={name}");
    let query = Query { namespace: namespace.into(), labels, ..Kind::POD.all() };
    let stored: Vec<Value> = api.list(&query).await?;
    let mut pods = stored.iter().map(stored_subject).collect::<Result<Vec<_>>>()?;
    if pods.iter().any(|subject| !subject.pod.is_finished()) {
        pods.retain(|subject| !subject.pod.is_finished());
    }
    if !pods.is_empty() {
        return Ok(pods);
    }
    let job = api.get::<Value>(&Kind::JOB.object(namespace, name)).await;
    let job = job.with_context(|| format!("namespace {namespace} has no pod of a Job {name}"))?;
    let job = job.with_context(|| {
        format!(
            "namespace {namespace} has no Job {name}: give its namespace with -n, or its file \
             with -f"
        )
    })?;
    let why = if job["spec"]["suspend"] == true { ", since it is suspended" } else { "" };
    warnings.push(format!("The Job has no pod{why}. This is about the pods that it would make."));
    let mut subjects = in_file(&Documents::parse(name, &job.to_string())?, namespace, warnings)?;
    let workload = workload_of(api, &job, warnings).await;
    subjects.iter_mut().for_each(|subject| subject.workload.clone_from(&workload));
    Ok(subjects)
}

/// For a suspended Job that names a queue. Where Workloads cannot be read, the Job tells most.
async fn workload_of(api: &Api, job: &Value, warnings: &mut Vec<String>) -> Option<Workload> {
    let own = Workload::of_job(job).filter(|_| job["spec"]["suspend"] == true)?;
    match kueue::workloads(api, &own.meta.namespace).await {
        Ok(workloads) => workloads.into_iter().find(|it| it.is_for(&own.meta.uid)),
        Err(error) => {
            warnings.push(format!("What Kueue says of it could not be read: {error}."));
            Some(own)
        }
    }
}

fn stored_subject(stored: &Value) -> Result<Subject> {
    let pod = Pod::deserialize(stored)?;
    let title = format!("Pod {}", pod.meta.path());
    Ok(Subject { title, pod, schedulers_words: schedulers_words(stored), workload: None })
}

/// Kubernetes says only that a pod has gates. Their names tell who holds it back.
fn schedulers_words(pod: &Value) -> Option<String> {
    let mut conditions = pod["status"]["conditions"].as_array()?.iter();
    let scheduled = conditions.find(|condition| condition["type"] == "PodScheduled")?;
    let message = scheduled["message"].as_str()?;
    let gates = pod["spec"]["schedulingGates"].as_array().into_iter().flatten();
    Some(match text::listed(gates.filter_map(|gate| gate["name"].as_str()), 3) {
        Some(gates) => format!("{message} ({gates})"),
        None => message.into(),
    })
}

async fn exemptions(api: &Api, warnings: &mut Vec<String>) -> Exemptions {
    let warning = match installation::webhook(api).await {
        Ok(Some(webhook)) => return webhook.exemptions(),
        Ok(None) => "The webhook is not installed, so nothing is really added or refused.".into(),
        Err(error) => format!("Could not tell whether the webhook is installed: {error}."),
    };
    warnings.push(warning);
    Exemptions::default()
}

/// Who made a pod is not stored, so it is taken to be who the pod says.
fn creator(pod: &Pod, daemon_set_controller: Option<&str>) -> String {
    if pod.mirror_uid().is_some() {
        return format!("system:node:{}", pod.spec.node_name);
    }
    daemon_set_controller.filter(|_| pod.has_daemon_set_owner()).unwrap_or_default().into()
}

/// If any reservation lends: gives the subjects their priorities, and reads the Pending pods.
async fn prepare_for_lending(
    api: &Api,
    index: &Index,
    subjects: &mut [Subject],
    warnings: &mut Vec<String>,
) -> Vec<Pod> {
    if index.reservations().specs().all(|(_, spec)| spec.lend.is_empty()) {
        return Vec::new();
    }
    for subject in subjects {
        warnings.extend(resolve_priority(api, &mut subject.pod).await);
    }
    let Ok(contention) = api.contention(index.reservations(), index.kube_schedulers()).await else {
        let left_out = "Other people's Pending pods could not be read, so whether a borrower keeps \
                        one waiting is left out.";
        warnings.push(left_out.into());
        return Vec::new();
    };
    contention.pods
}

/// Gives a template what the API server would take from its PriorityClass, or says why it could not.
async fn resolve_priority(api: &Api, pod: &mut Pod) -> Option<String> {
    let name = pod
        .spec
        .priority_class_name
        .as_ref()
        .filter(|it| pod.spec.priority.is_none() && !it.is_empty())?;
    let Ok(Some(class)) = api.get::<Value>(&Kind::PRIORITY_CLASS.named(name)).await else {
        return Some(format!(
            "The PriorityClass {name} could not be read, so its priority is left out."
        ));
    };
    pod.spec.priority = class["value"].as_i64().map(|value| value as i32);
    pod.spec.never_preempts = class["preemptionPolicy"] == "Never";
    None
}
