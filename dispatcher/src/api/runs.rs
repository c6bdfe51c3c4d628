//! `RunService`, and a stored run as the API shows it.

use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use hookrun_core::{
    InvalidField,
    delivery::Content,
    names::{TriggerName, check_name, parse_run_name, run_name},
    output,
    rules::known_value,
    time::timestamp,
    units::{KIB, MIB},
};
use hookrun_proto::v1::{run_service_server::RunService, *};
use hookrun_store::{Repair, Repaired, RunId, RunQuery, Store, StoredRun, Wanted};
use tonic::{Request, Status};

use super::{Api, ApiError, Reply, page_size, page_start};

const CHUNK_BYTES: usize = MIB;
/// Making a larger output would hold up other calls.
const LIGHT_PAYLOAD_BYTES: usize = 128 * KIB;

#[tonic::async_trait]
impl RunService for Api {
    type ReadRunStream = BoxStream<'static, Result<ReadRunResponse, Status>>;

    async fn get_run(&self, request: Request<GetRunRequest>) -> Reply<Run> {
        self.call(request, async |request| self.describe_run(&request.name).await).await
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        self.call(request, async |request| {
            let mut query = self.run_query(&request.parent, request.filter.unwrap_or_default()).await?;
            query.before = page_start(&request.page_token, RunId::parse)?;
            let size = page_size(request.page_size)?;
            let mut runs = self.store().list_runs(&query, size + 1).await?;
            let next_page_token = if runs.len() > size { runs[size - 1].id.to_string() } else { String::new() };
            runs.truncate(size);
            Ok(ListRunsResponse { runs: runs.into_iter().map(|run| to_api(run, None)).collect(), next_page_token })
        })
        .await
    }

    async fn read_run(&self, request: Request<ReadRunRequest>) -> Reply<Self::ReadRunStream> {
        self.call(request, async |request| {
            let run = self.find_run(&request.name).await?;
            let bytes = match known_value("part", request.part)? {
                RunPart::Body => content(self.store(), &run, Wanted::Body).await?.body,
                RunPart::Output | RunPart::Unspecified => {
                    output(&run, &content(self.store(), &run, Wanted::Payload).await?).await?
                }
            };
            let chunks = (0..bytes.len()).step_by(CHUNK_BYTES).map(move |start| {
                Ok(ReadRunResponse { chunk: bytes.slice(start..bytes.len().min(start + CHUNK_BYTES)) })
            });
            Ok(futures_util::stream::iter(chunks).boxed())
        })
        .await
    }

    async fn retry_run(&self, request: Request<RetryRunRequest>) -> Reply<Run> {
        self.call(request, async |request| {
            self.repair(&request.name, Repair::Retry, "retried").await?;
            self.describe_run(&request.name).await
        })
        .await
    }

    async fn cancel_run(&self, request: Request<CancelRunRequest>) -> Reply<Run> {
        self.call(request, async |request| {
            self.repair(&request.name, Repair::Cancel, "cancelled").await?;
            self.describe_run(&request.name).await
        })
        .await
    }

    async fn discard_run(&self, request: Request<DiscardRunRequest>) -> Reply<()> {
        self.call(request, async |request| self.repair(&request.name, Repair::Discard, "discarded").await).await
    }
}

impl Api {
    async fn find_run(&self, name: &str) -> Result<StoredRun, ApiError> {
        let (namespace, id) = parse_run_name("name", name)?;
        let id = RunId::parse(id)
            .ok_or_else(|| InvalidField::new("name", "does not end in a run's id, which starts with `run_`"))?;
        let run = self.store().get_run(id).await?;
        run.filter(|run| namespace.is_none_or(|namespace| namespace == run.trigger.namespace)).ok_or(ApiError::NoRun)
    }

    async fn describe_run(&self, name: &str) -> Result<Run, ApiError> {
        let run = self.find_run(name).await?;
        let request = content(self.store(), &run, Wanted::Head).await?.request;
        Ok(to_api(run, request))
    }

    async fn repair(&self, name: &str, repair: Repair, done: &'static str) -> Result<(), ApiError> {
        match self.store().repair_run(self.find_run(name).await?.id, repair).await? {
            Repaired::Done => Ok(()),
            Repaired::Missing => Err(ApiError::NoRun),
            Repaired::Refused(state) => Err(ApiError::WrongRunState { state, done }),
        }
    }

    async fn run_query(&self, parent: &str, filter: RunFilter) -> Result<RunQuery, ApiError> {
        let namespace = self.parent(parent).await?;
        let trigger = match (filter.trigger.as_str(), namespace) {
            ("", _) => None,
            (_, None) => {
                return Err(InvalidField::new("filter.trigger", "needs a parent that names one namespace").into());
            }
            (name, Some(namespace)) => {
                check_name("filter.trigger", name)?;
                let id = self.store().trigger_id(&TriggerName::new(namespace, name)).await?;
                Some(id.ok_or_else(|| ApiError::NoTrigger(name.into()))?)
            }
        };
        let state = Some(known_value("filter.state", filter.state)?).filter(|state| *state != RunState::Unspecified);
        Ok(RunQuery { namespace: namespace.map(Into::into), trigger, state, before: None })
    }
}

pub async fn content(store: &Store, run: &StoredRun, wanted: Wanted) -> Result<Content, ApiError> {
    store.run_content(run, wanted).await?.ok_or(ApiError::NoRun)
}

pub async fn output(run: &StoredRun, content: &Content) -> Result<Bytes, ApiError> {
    let rendered = if run.payload_size() <= LIGHT_PAYLOAD_BYTES {
        output::render(run.summary(), content)
    } else {
        let (summary, content) = (run.summary().clone(), content.clone());
        let rendering = tokio::task::spawn_blocking(move || output::render(&summary, &content));
        rendering.await.unwrap_or_else(|panic| Err(panic.to_string()))
    };
    rendered.map_err(ApiError::Unreadable)
}

pub fn to_api(run: StoredRun, request: Option<HttpRequest>) -> Run {
    let (id, summary) = (run.id.to_string(), run.summary().clone());
    Run {
        name: run_name(&run.trigger.namespace, &id),
        id,
        trigger: run.trigger.to_string(),
        state: run.state.into(),
        attempt: run.attempt,
        create_time: timestamp(summary.received_ms),
        update_time: timestamp(run.changed_ms).or(timestamp(summary.received_ms)),
        due_time: timestamp(run.due_ms),
        request_id: run.request_id,
        delivery_id: summary.delivery_id,
        workflow: summary.workflow,
        route_key: summary.route_key,
        body_size: summary.body_size,
        request,
        failed_attempts: run.failures,
        result: run.result,
    }
}
