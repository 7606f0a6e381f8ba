//! From arguments to a request.

use std::path::PathBuf;
use std::time::Duration;

use zester_host::http::{Message, Reply, basic_authorization};
use zester_kit::source;
use zester_state::convert;
use zester_state::prelude::*;

const FORM: &str = "application/x-www-form-urlencoded";
/// What is read into memory.
const LARGEST_BODY: u64 = 256 << 20;
/// A clock cannot count to just any time.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);

/// What to send.
#[derive(Params)]
#[params(
    unsupported = "cookies cookie_jar cookie_format persist_session session_cookie_jar stream streaming_callback \
                   header_callback handle",
    no_effect = "backend node port hide_fields"
)]
pub struct Sending {
    /// Check the server's certificate. By default the setting of this name says, and else it is checked.
    verify_ssl: Option<bool>,
    /// Such as `POST`.
    #[param(default = "GET")]
    method: String,
    /// Added to the URL's query.
    #[param(secret)]
    params: Option<Dict>,
    /// The body. A mapping is sent as a form.
    #[param(secret)]
    data: Option<Value>,
    /// A file with the body.
    data_file: Option<String>,
    /// Render that file first.
    #[param(default)]
    data_render: bool,
    /// With this pipe.
    #[param(default = "jinja|yaml")]
    data_renderer: String,
    /// Headers by name.
    #[param(secret)]
    header_dict: Option<Dict>,
    /// Headers as `Name: value`.
    #[param(secret, default)]
    header_list: Vec<String>,
    /// A file of such lines.
    header_file: Option<String>,
    /// Render that file first.
    #[param(default)]
    header_render: bool,
    /// With this pipe.
    #[param(default = "jinja|yaml")]
    header_renderer: String,
    /// Variables for both templates.
    #[param(default)]
    template_dict: Dict,
    /// For basic authentication.
    username: Option<String>,
    /// The same.
    #[param(secret)]
    password: Option<String>,
    /// Both, as a list.
    #[param(secret)]
    auth: Option<Vec<String>>,
    /// A file of the authorities to trust in place of the system's, else the setting of this name.
    ca_bundle: Option<PathBuf>,
    /// A file with a client certificate and its key, or a list of the two, else the setting of this name.
    cert: Option<Vec<PathBuf>>,
    /// The `User-Agent`.
    agent: Option<String>,
    /// Send the body as a file in a multipart form.
    #[param(default)]
    formdata: bool,
    /// Its field.
    formdata_fieldname: Option<String>,
    /// Its file name.
    formdata_filename: Option<String>,
    /// Settings for this request, out of `http_connect_timeout`, `http_request_timeout` and `http_max_body`.
    #[param(default)]
    opts: Dict,
}

fn form_encoded(fields: &Dict) -> String {
    let pairs = fields.iter().flat_map(|(name, value)| {
        let values = value.to_vec().unwrap_or_else(|| vec![value]);
        values.into_iter().map(move |value| (name.to_string(), value.to_string()))
    });
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

impl Sending {
    fn setting<T: FromArg>(&self, cx: &Context, name: &str) -> Result<Option<T>> {
        convert(name, &self.opts.get(name).or_else(|| cx.opts.get(name)).unwrap_or_default())
    }

    fn file(&self, cx: &Scope, path: &str, renderer: Option<&str>) -> Result<Value> {
        let Some(renderer) = renderer else { return Ok(Value::bytes(cx.host.read(path)?)) };
        let arguments = self.template_dict.shallow_copy();
        arguments.insert("default_renderer", renderer);
        cx.call("slsutil.renderer", vec![path.into()], &arguments)
    }

    /// With its type, if that is ours to say.
    fn body(&self, cx: &Scope) -> Result<(Option<Vec<u8>>, String)> {
        let data = match &self.data_file {
            Some(path) => Some(self.file(cx, path, self.data_render.then_some(&self.data_renderer))?),
            None => self.data.clone(),
        };
        let body = data.map(|data| match data {
            Value::Dict(fields) => Ok(form_encoded(&fields).into_bytes()),
            Value::Bytes(bytes) => Ok(bytes.to_vec()),
            text => convert::<String>("data", &text).map(String::into_bytes),
        });
        let body = body.transpose()?;
        if !self.formdata {
            return Ok((body, FORM.into()));
        }
        let Some(field) = &self.formdata_fieldname else { fail!("formdata_fieldname is required when formdata=True") };
        let (body, quoted) =
            (body.unwrap_or_default(), |name: &str| name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A"));
        // No content holds its own hash.
        let boundary: String = openssl::sha::sha256(&body).iter().map(|byte| format!("{byte:02x}")).collect();
        let file = self
            .formdata_filename
            .as_deref()
            .map(|name| format!("; filename=\"{}\"", quoted(name)))
            .unwrap_or_default();
        let head = format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"{file}\r\n\r\n", quoted(field));
        let whole = [head.into_bytes(), body, format!("\r\n--{boundary}--\r\n").into_bytes()].concat();
        Ok((Some(whole), format!("multipart/form-data; boundary={boundary}")))
    }

    /// Of two with one name, the later stays.
    fn headers(&self, cx: &Scope, content_type: Option<String>) -> Result<Vec<(String, String)>> {
        let mut all = Vec::from_iter(content_type.map(|value| ("content-type".to_owned(), value)));
        let (mut mappings, mut lines) = (Vec::from_iter(self.header_dict.clone()), self.header_list.clone());
        match self
            .header_file
            .as_ref()
            .map(|path| self.file(cx, path, self.header_render.then_some(&self.header_renderer)))
        {
            Some(Ok(Value::Dict(mapping))) => mappings.push(mapping),
            Some(text) => lines.extend(
                convert::<String>("header_file", &text?)?.trim_start_matches('\u{feff}').lines().map(Into::into),
            ),
            None => {}
        }
        all.extend(mappings.iter().flat_map(Dict::iter).map(|(name, value)| (name.to_string(), value.to_string())));
        for line in lines.iter().filter(|line| !line.trim().is_empty()) {
            let Some((name, value)) = line.split_once(':') else { fail!("A header has to be `Name: value`") };
            all.push((name.into(), value.into()));
        }
        let credentials =
            self.username.as_ref().map(|user| format!("{user}:{}", self.password.as_deref().unwrap_or_default()));
        let credentials = self.auth.as_ref().map(|both| both.join(":")).or(credentials);
        all.extend(credentials.map(|it| ("authorization".into(), basic_authorization(it.as_bytes()))));
        all.extend(self.agent.clone().map(|agent| ("user-agent".into(), agent)));
        let distinct: std::collections::BTreeMap<_, _> =
            all.iter().map(|(name, value)| (name.trim().to_lowercase(), value.trim().to_owned())).collect();
        if let Some((name, _)) = distinct.iter().find(|(_, value)| value.contains(['\r', '\n', '\0'])) {
            fail!("The header {name} cannot hold a line break or a NUL character");
        }
        Ok(distinct.into_iter().collect())
    }

    pub fn review(url: &str) -> Result<()> {
        if !["http://", "https://"].iter().any(|scheme| url.starts_with(scheme)) {
            fail!("http.query takes an http:// or https:// URL");
        }
        Ok(())
    }

    pub fn only_asks(&self) -> bool {
        ["GET", "HEAD", "OPTIONS"].contains(&&*self.method.to_uppercase())
    }

    pub fn prepare(&self, cx: &Scope, url: &str) -> Result<Prepared> {
        Self::review(url)?;
        let mut url = url.split('#').next().unwrap_or(url).to_owned();
        if let Some(params) = self.params.as_ref().filter(|params| !params.is_empty()) {
            url = format!("{url}{}{}", if url.contains('?') { '&' } else { '?' }, form_encoded(params));
        }
        let read = |paths: Vec<PathBuf>| paths.iter().map(|path| Ok(cx.host.read(path)?)).collect::<Result<Vec<_>>>();
        let pem =
            |paths: Option<Vec<PathBuf>>| paths.map(read).transpose().map(|files| files.map(|it| it.join(&b'\n')));
        let seconds = |name, usual| {
            self.setting::<Duration>(cx, name).map(|it| it.unwrap_or(Duration::from_secs(usual)).min(LONGEST_TIMEOUT))
        };
        let (body, content_type) = self.body(cx)?;
        let message = Message {
            method: self.method.to_uppercase(),
            headers: self.headers(cx, body.is_some().then_some(content_type))?,
            body,
            authorities: pem(self.ca_bundle.clone().map(|path| vec![path]).or(self.setting(cx, "ca_bundle")?))?,
            identity: pem(self.cert.clone().or(self.setting(cx, "cert")?))?,
            connect_timeout: seconds("http_connect_timeout", 20)?,
            timeout: seconds("http_request_timeout", 3600)?,
            largest_body: self.setting::<u64>(cx, "http_max_body")?.unwrap_or(LARGEST_BODY).min(LARGEST_BODY),
        };
        let verifies = self.verify_ssl.or(self.setting(cx, "verify_ssl")?).unwrap_or(true);
        Ok(Prepared { url, verifies, message })
    }
}

pub struct Prepared {
    url: String,
    verifies: bool,
    message: Message,
}

impl Prepared {
    /// The error says why there is no answer.
    pub fn send(&self, cx: &Context) -> std::result::Result<Reply, String> {
        source::request(cx, &self.url, self.verifies).exchange(self.message.clone()).map_err(|cause| cause.to_string())
    }
}
