//! Plays the scripts of tools and callbacks, and keeps the trace of their calls.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use toolnexus::ToolResult;
use toolnexus::client::BoxFuture;

use crate::wire::{self, Failure, Outcome, read};

/// What the scripts of one setup share with the step that is running.
#[derive(Default)]
pub struct Stage {
    trace: Mutex<Vec<Value>>,
    cancel: Mutex<CancellationToken>,
    unsupported: Mutex<Option<String>>,
}

impl Stage {
    pub fn note(&self, call: &str, input: &Value) {
        let entry = json!({"call": call, "input": input});
        self.trace.lock().unwrap().push(entry);
    }

    pub fn signal(&self, cancel: &Value) -> CancellationToken {
        let token = CancellationToken::new();
        if !cancel.is_null() {
            *self.cancel.lock().unwrap() = token.clone();
        }
        match cancel["afterMs"].as_u64() {
            Some(0) => token.cancel(),
            Some(ms) => {
                let token = token.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(Duration::from_millis(ms)).await;
                    token.cancel();
                });
            }
            None => {}
        }
        token
    }

    pub fn finish(&self, reply: &mut Value) {
        let trace = std::mem::take(&mut *self.trace.lock().unwrap());
        if let Some(why) = self.unsupported.lock().unwrap().take() {
            *reply = json!({"unsupported": why});
        } else if !trace.is_empty() {
            reply["trace"] = json!(trace);
        }
    }
}

/// Turns an action and the call's input into what the port wants back.
pub type Convert<T> = fn(&Value, Value) -> Outcome<T>;

pub struct Script {
    stage: Arc<Stage>,
    call: &'static str,
    actions: Vec<Value>,
    calls: AtomicUsize,
}

impl Script {
    pub fn new(stage: &Arc<Stage>, call: &'static str, actions: &Value) -> Arc<Self> {
        Arc::new(Self {
            stage: stage.clone(),
            call,
            actions: actions.as_array().cloned().unwrap_or_default(),
            calls: AtomicUsize::new(0),
        })
    }

    /// For a callback that can wait, and fail with a message.
    pub fn play<T: Default + 'static>(
        self: &Arc<Self>,
        input: Value,
        convert: Convert<T>,
    ) -> BoxFuture<Result<T, String>> {
        let (script, action) = (self.clone(), self.begin(&input));
        Box::pin(async move {
            if let Some(ms) = action["sleepMs"].as_u64() {
                tokio::time::sleep(Duration::from_millis(ms)).await;
            }
            script.end(&action, input, convert)
        })
    }

    /// For a plain function, which can do neither.
    pub fn play_now<T: Default>(&self, input: Value, convert: Convert<T>) -> T {
        let action = self.begin(&input);
        self.end(&action, input, convert)
            .unwrap_or_else(|_| self.cannot_fail())
    }

    pub fn cannot_fail<T: Default>(&self) -> T {
        self.give_up(format!("this {} has no way to return an error", self.call))
    }

    fn give_up<T: Default>(&self, why: String) -> T {
        *self.stage.unsupported.lock().unwrap() = Some(why);
        T::default()
    }

    fn begin(&self, input: &Value) -> Value {
        self.stage.note(self.call, input);
        let action = self.actions.get(self.calls.fetch_add(1, Ordering::SeqCst));
        action.or(self.actions.last()).cloned().unwrap_or_default()
    }

    fn end<T: Default>(
        &self,
        action: &Value,
        input: Value,
        convert: Convert<T>,
    ) -> Result<T, String> {
        if action["cancel"] == true {
            self.stage.cancel.lock().unwrap().cancel();
        }
        if let Some(message) = action["throw"].as_str() {
            return Err(message.into());
        }
        match convert(action, input) {
            Ok(value) => Ok(value),
            Err(Failure::Unsupported(why)) => Ok(self.give_up(format!("{}: {why}", self.call))),
            Err(Failure::Port(error)) => Err(error.to_string()),
        }
    }
}

pub fn returned(action: &Value, input: Value) -> Value {
    match action.get("merge") {
        Some(fields) => wire::merged(input, fields),
        None => action["return"].clone(),
    }
}

pub fn tool_result(action: &Value) -> Outcome<Option<ToolResult>> {
    if let Some(fields) = action.get("pending") {
        return Ok(Some(toolnexus::pending(wire::request(fields)?)));
    }
    if let Some(fields) = action.get("authRequired") {
        return wire::auth_required(fields).map(Some);
    }
    read(&action["result"])
}
