//! A model that follows a script, on loopback, in each client's own protocol.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

/// A tool's name, and its input.
pub type Step = (&'static str, Value);

pub struct Model {
    pub url: String,
    /// The bodies of the requests that offered tools. Others ask for a title or the like.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Model {
    /// It makes one call a turn, and then says that it is done.
    pub fn following(script: Vec<Step>) -> Self {
        Self::watching(script, || ())
    }

    /// It also calls `before_turn` each time that it is asked.
    pub fn watching(script: Vec<Step>, before_turn: impl Fn() + Send + 'static) -> Self {
        let server = Server::http("127.0.0.1:0").unwrap();
        let model = Self { url: format!("http://{}", server.server_addr()), requests: Arc::default() };
        let requests = Arc::clone(&model.requests);
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body = std::io::read_to_string(request.as_reader()).unwrap_or_default();
                let offers_tools =
                    serde_json::from_str::<Value>(&body).is_ok_and(|body| body["tools"].get(0).is_some());
                before_turn();
                let mut requests = requests.lock().unwrap();
                let (turn, step) = (requests.len(), script.get(requests.len()).filter(|_| offers_tools));
                requests.extend(offers_tools.then_some(body));
                let stream = Response::from_string(stream(request.url(), &format!("call_{turn}"), step));
                let _ =
                    request.respond(stream.with_header("Content-Type: text/event-stream".parse::<Header>().unwrap()));
            }
        });
        model
    }

    /// All that the model had been told by its last turn.
    pub fn heard(&self) -> String {
        self.requests.lock().unwrap().last().cloned().unwrap_or_default()
    }
}

fn stream(url: &str, id: &str, step: Option<&Step>) -> String {
    let named = |events: Vec<Value>| {
        String::from_iter(
            events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())),
        )
    };
    if url.contains("/messages") {
        named(anthropic(id, step))
    } else if url.contains("/responses") {
        named(responses(id, step))
    } else if url.contains("/chat/completions") {
        let call = |(name, input): &Step| match input {
            Value::String(text) => {
                json!([{"index": 0, "id": id, "type": "custom", "custom": {"name": name, "input": text}}])
            }
            _ => {
                json!([{"index": 0, "id": id, "type": "function", "function": {"name": name, "arguments": input.to_string()}}])
            }
        };
        let (delta, reason) = match step {
            Some(step) => (json!({"role": "assistant", "tool_calls": call(step)}), "tool_calls"),
            None => (json!({"role": "assistant", "content": "done"}), "stop"),
        };
        format!(
            "data: {}\n\ndata: [DONE]\n\n",
            json!({"id": id, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})
        )
    } else {
        let part =
            step.map_or(json!({"text": "done"}), |(name, args)| json!({"functionCall": {"name": name, "args": args}}));
        format!(
            "data: {}\n\n",
            json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]})
        )
    }
}

fn anthropic(id: &str, step: Option<&Step>) -> Vec<Value> {
    let (block, delta, reason) = match step {
        Some((name, input)) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        None => (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": "done"}), "end_turn"),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {"id": format!("m_{id}"), "role": "assistant", "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(id: &str, step: Option<&Step>) -> Vec<Value> {
    let item = match step {
        Some(("apply_patch", patch)) => {
            json!({"type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": patch})
        }
        Some((name, input)) => {
            json!({"type": "function_call", "call_id": id, "namespace": "mcp__abcd", "name": name, "arguments": input.to_string()})
        }
        None => json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}),
    };
    vec![
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id}}),
    ]
}
