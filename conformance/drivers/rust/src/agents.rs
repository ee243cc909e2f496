//! The agents of one setup, and the steps that run them.

#![allow(clippy::needless_update)]

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use toolnexus::Tool;
use toolnexus::agents::*;
use toolnexus::store::InMemoryConversationStore;

use crate::script::Stage;
use crate::setup::callbacks;
use crate::wire::{self, Failure, Outcome, other, read, set, without_nulls};

#[derive(Default)]
pub struct Crew {
    agents: Vec<Agent>,
    options: Options,
    runtime: Mutex<Option<Runtime>>,
    /// A runtime cannot look a handle up by its id, so each is kept as it is spawned.
    handles: Arc<Mutex<HashMap<String, Handle>>>,
}

impl Crew {
    pub fn new(stage: &Arc<Stage>, specs: &[Value], tools: &[Tool], llm: &Value) -> Outcome<Self> {
        let mut crew = Crew::default();
        crew.options.store = Some(Arc::new(InMemoryConversationStore::new()));
        crew.options.llm = Some(LlmOptions {
            base_url: read(&llm["baseUrl"])?,
            style: read(&llm["style"])?,
            api_key: read(&llm["apiKey"])?,
            model: read(&llm["model"])?,
            ..Default::default()
        });
        let alone = specs.iter().map(|spec| crew.agent(stage, spec, tools));
        let alone: Vec<Agent> = alone.collect::<Outcome<_>>()?;
        let teamed = (0..specs.len()).map(|n| with_team(n, specs, &alone, 0));
        crew.agents = teamed.collect::<Outcome<_>>()?;
        Ok(crew)
    }

    fn agent(&self, stage: &Arc<Stage>, tool: &Value, tools: &[Tool]) -> Outcome<Agent> {
        let given = &tool["agent"];
        let uses: Vec<String> = read(&given["uses"])?;
        let used = |name: &String| tools.iter().find(|tool| tool.name == *name).cloned();
        let (scripted, handles) = (callbacks(stage, &given["callbacks"]), self.handles.clone());
        let spec = Spec {
            does: read(&tool["description"])?,
            soul: read(&given["soul"])?,
            model: read(&given["model"])?,
            budget: given.get("budget").map(budget).transpose()?,
            tools: uses.iter().filter_map(used).collect(),
            hooks: Some(scripted.hooks),
            wait_for: scripted.wait_for,
            on_metric: scripted.on_metric,
            on_spawn: Some(Arc::new(move |handle| {
                let mut handles = handles.lock().unwrap();
                handles.insert(handle.id.clone(), handle.clone());
            })),
            ..Default::default()
        };
        Ok(new(read::<String>(&tool["name"])?, spec))
    }

    pub fn tools(&self) -> impl Iterator<Item = Tool> {
        let as_tool = |agent: &Agent| agent.as_tool(self.options.clone());
        self.agents.iter().map(as_tool)
    }

    pub async fn close(&self) {
        let runtime = self.runtime.lock().unwrap().take();
        if let Some(runtime) = runtime {
            runtime.close(&runtime.root(), closing(true)).await;
        }
    }

    fn runtime(&self) -> Runtime {
        let mut runtime = self.runtime.lock().unwrap();
        let fresh = || {
            let registry = self.agents.iter().flat_map(Agent::registry).collect();
            Runtime::new(Options {
                registry,
                ..self.options.clone()
            })
        };
        runtime.get_or_insert_with(fresh).clone()
    }

    pub async fn perform(&self, step: &Value) -> Outcome {
        let (name, prompt): (String, String) = (read(&step["name"])?, read(&step["prompt"])?);
        if step["do"] == "agentRun" {
            let agent = self.agents.iter().find(|agent| agent.name == name);
            let agent = agent.expect("setup made this agent");
            let (result, runtime) = agent.run(self.options.clone(), &prompt).await;
            *self.runtime.lock().unwrap() = Some(runtime);
            return Ok(task(result));
        }
        let (runtime, options) = (self.runtime(), &step["options"]);
        let handle = match step["id"].as_str() {
            None | Some("root") => Some(runtime.root()),
            Some(id) => self.handles.lock().unwrap().get(id).cloned(),
        };
        let handle = &handle.ok_or_else(|| other("no handle has this id"))?;
        Ok(match step["do"].as_str().unwrap_or_default() {
            "spawn" => {
                let budget = step.get("budget").map(budget).transpose()?;
                match runtime.spawn(handle, &name, budget) {
                    Ok(child) => json!({"id": child.id}),
                    Err(error) => json!({"error": error}),
                }
            }
            "post" => {
                let field = |key| step["item"][key].as_str().unwrap_or_default();
                let item = InboxItem::new(field("from"), field("channel"), field("text"));
                posted(runtime.post(handle, item))
            }
            "wake" => posted(runtime.wake(handle, &prompt)),
            "wait" => {
                let timeout = options["timeoutMs"].as_u64().map(Duration::from_millis);
                task(runtime.wait(handle, timeout).await)
            }
            "turn" => {
                runtime.wake(handle, &prompt);
                task(runtime.wait(handle, None).await)
            }
            "interrupt" => json!(runtime.interrupt(handle)),
            "close" => json!(
                runtime
                    .close(handle, closing(options["force"] == true))
                    .await
            ),
            "list" => runtime.list().into_iter().map(view).collect(),
            "runtimeResume" => {
                let answer = wire::answer(&step["answer"])?;
                task(runtime.resume(answer).await.map_err(other)?)
            }
            unknown => return Err(Failure::Unsupported(format!("no step {unknown}"))),
        })
    }
}

fn with_team(n: usize, specs: &[Value], alone: &[Agent], depth: usize) -> Outcome<Agent> {
    if depth > specs.len() {
        let why = "an agent owns its team, so teams cannot form a cycle";
        return Err(Failure::Unsupported(why.into()));
    }
    let mut agent = alone[n].clone();
    for name in read::<Vec<String>>(&specs[n]["agent"]["team"])? {
        let member = alone.iter().position(|agent| agent.name == name);
        let member = member.expect("a team names the setup's agents");
        agent
            .spec
            .team
            .push(with_team(member, specs, alone, depth + 1)?);
    }
    Ok(agent)
}

fn budget(given: &Value) -> Outcome<Budget> {
    Ok(Budget {
        max_turns: read(&given["maxTurns"])?,
        max_tokens: read(&given["maxTokens"])?,
        max_tool_calls: read(&given["maxToolCalls"])?,
        max_wall: Duration::from_millis(read(&given["maxWallMs"])?),
        max_children: read(&given["maxChildren"])?,
        max_concurrent: read(&given["maxConcurrent"])?,
        max_depth: read(&given["maxDepth"])?,
        ..Default::default()
    })
}

fn closing(force: bool) -> Option<CloseOptions> {
    Some(CloseOptions {
        force,
        ..Default::default()
    })
}

fn task(r: TaskResult) -> Value {
    without_nulls(json!({
        "text": r.text, "isError": r.is_error, "status": r.status, "pending": r.pending,
        "turns": r.turns, "totalTokens": r.total_tokens, "ownTokens": r.own_tokens,
        "limit": set(&r.limit),
    }))
}

fn posted(result: PostResult) -> Value {
    without_nulls(json!({"ok": result.ok, "error": set(&result.err)}))
}

fn view(h: HandleView) -> Value {
    json!({"id": h.id, "state": h.state.as_str(), "tokens": h.tokens, "inbox": h.inbox})
}
