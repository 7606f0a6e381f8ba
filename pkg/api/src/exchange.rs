//! A request as the routes read it, and their answers as HTTP.

use std::net::IpAddr;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{ACCEPT, AsHeaderName, CONTENT_LENGTH, CONTENT_TYPE, COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use zester_value::{Dict, Value, argument, dict, json, text, yaml};
use zester_wire::operator::{Credentials, OperatorError};

const BODY_PATIENCE: Duration = Duration::from_secs(30);
pub static TOKEN_HEADER: HeaderName = HeaderName::from_static("x-auth-token");
pub const COOKIE_NAME: &str = "session_id";

pub struct Asked {
    pub parts: Parts,
    pub address: IpAddr,
    pub body: String,
}

pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn invalid(cause: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, cause.to_string())
    }

    pub fn unauthorized(cause: impl ToString) -> Self {
        Self(StatusCode::UNAUTHORIZED, cause.to_string())
    }
}

impl From<OperatorError> for Refusal {
    fn from(error: OperatorError) -> Self {
        match error {
            OperatorError::Denied(cause) => Self::unauthorized(cause),
            OperatorError::Busy(cause) => Self(StatusCode::TOO_MANY_REQUESTS, cause),
            OperatorError::Failed(cause) => Self::invalid(cause),
            unreachable => {
                tracing::error!("{unreachable}");
                Self(StatusCode::SERVICE_UNAVAILABLE, "The master is not available.".into())
            }
        }
    }
}

impl From<zester_fleet::Error> for Refusal {
    fn from(error: zester_fleet::Error) -> Self {
        if let zester_fleet::Error::Master(error) = error { error.into() } else { Self::invalid(error) }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = as_json(&dict! { "status" => self.0.as_u16(), "return" => self.1 }.into());
        (self.0, [(CONTENT_TYPE, "application/json")], body).into_response()
    }
}

pub fn as_json(value: &Value) -> String {
    json::dump(value, &json::DumpOptions { repr_fallback: true, ..Default::default() })
        .unwrap_or_else(|_| "null".into())
}

/// Repeated names make a list, and `arg` and `kwarg` are read as on a command line.
fn form(body: &str) -> Dict {
    let fields = Dict::new();
    for (name, text) in form_urlencoded::parse(body.as_bytes()).filter(|(_, text)| !text.is_empty()) {
        let value = if name == "arg" || name == "kwarg" { argument::parse(&text) } else { text.as_ref().into() };
        let all = fields.get(&name).and_then(|all| all.as_list().cloned()).unwrap_or_default();
        all.push(value);
        fields.insert(name.as_ref(), all);
    }
    let alone = |name: &Value, all: &Value| all.to_vec().filter(|all| all.len() == 1 && *name != "arg")?.pop();
    fields.iter().map(|(name, all)| (name.clone(), alone(&name, &all).unwrap_or(all))).collect()
}

impl Asked {
    pub async fn read(request: Request, limit: usize) -> Result<Self, Refusal> {
        let (parts, body): (_, Body) = request.into_parts();
        let too_large = || Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("A request may have {limit} bytes."));
        let announced =
            parts.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
        if announced.is_some_and(|length| length > limit) {
            return Err(too_large());
        }
        let bytes = tokio::time::timeout(BODY_PATIENCE, axum::body::to_bytes(body, limit)).await;
        let bytes = bytes.map_err(|_| Refusal(StatusCode::REQUEST_TIMEOUT, "The body came too slowly.".into()))?;
        let body =
            text::decode(&bytes.map_err(|_| too_large())?).map_err(|error| Refusal::invalid(error.discreet()))?.into();
        let address = parts.extensions.get().copied().ok_or_else(|| Refusal::invalid("The request has no address."))?;
        Ok(Self { parts, address, body })
    }

    fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.parts.headers.get(name)?.to_str().ok()
    }

    pub fn token(&self) -> Result<&str, Refusal> {
        let cookies =
            self.header(COOKIE).into_iter().flat_map(|all| all.split(';')).filter_map(|it| it.split_once('='));
        let mut own = cookies.filter(|(name, _)| name.trim() == COOKIE_NAME).map(|(_, token)| token);
        self.header(&TOKEN_HEADER).or_else(|| own.next()).ok_or_else(|| Refusal::unauthorized("Please log in"))
    }

    pub fn session(&self) -> Result<Credentials, Refusal> {
        Ok(Credentials::Token(self.token()?.into()))
    }

    /// The body as data. No error quotes it, since it may hold a password.
    pub fn data(&self) -> Result<Value, Refusal> {
        let kind = self.header(CONTENT_TYPE).and_then(|kind| kind.split(';').next()).unwrap_or_default();
        let as_json = || json::load(&self.body);
        match kind.trim().to_lowercase().as_str() {
            _ if self.body.is_empty() => Ok(Value::None),
            "application/x-www-form-urlencoded" => Ok(form(&self.body).into()),
            "application/json" => as_json().map_err(|_| Refusal::invalid("Invalid JSON document")),
            // Through aliases, a few bytes can stand for billions of values.
            "application/x-yaml" | "text/yaml" if self.body.contains('&') && self.body.contains('*') => {
                Err(Refusal::invalid("A YAML body may not hold both `&` and `*`: send JSON."))
            }
            "application/x-yaml" | "text/yaml" => {
                yaml::load(&self.body).map_err(|_| Refusal::invalid("Invalid YAML document"))
            }
            "text/plain" => Ok(as_json().unwrap_or_else(|_| self.body.as_str().into())),
            _ => Err(Refusal(StatusCode::NOT_ACCEPTABLE, "Content type not supported".into())),
        }
    }

    /// The body as a list of mappings, of which one alone is enough.
    pub fn lowstate(&self) -> Result<Vec<Dict>, Refusal> {
        let data = self.data()?;
        let chunks = data.to_vec().unwrap_or_else(|| vec![data]);
        let chunks: Option<_> = chunks.iter().map(|chunk| chunk.as_dict().map(Dict::shallow_copy)).collect();
        chunks.ok_or_else(|| Refusal::invalid("Lowstates must be a list"))
    }

    /// In JSON, unless YAML is asked for first.
    pub fn answer(&self, value: impl Into<Value>) -> Result<Response, Refusal> {
        let (value, accepted) = (value.into(), self.header(ACCEPT).unwrap_or_default());
        let place = |kind| accepted.find(kind).unwrap_or(usize::MAX);
        if place("application/x-yaml") >= place("application/json") {
            return Ok(([(CONTENT_TYPE, "application/json")], as_json(&value)).into_response());
        }
        let text = yaml::dump(&value, &yaml::DumpOptions::block());
        let text = text.map_err(|error| Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
        Ok(([(CONTENT_TYPE, "application/x-yaml")], text).into_response())
    }
}
