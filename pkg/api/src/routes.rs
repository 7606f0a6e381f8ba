//! Which path does what. `openapi.yaml`, beside this crate's manifest, describes them.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL,
    CONTENT_DISPOSITION, CONTENT_TYPE, SET_COOKIE, WWW_AUTHENTICATE,
};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use tower_http::services::{ServeDir, ServeFile};
use zester_value::{Dict, Value, dict};
use zester_wire::operator::{Credentials, Login, Password, RunnerEnd};

use crate::clients::{CLIENTS, Chunk};
use crate::exchange::{Asked, COOKIE_NAME, Refusal, TOKEN_HEADER};
use crate::{Api, Error, events};

/// It runs on a thread of its own, and may wait for the master.
type Handler = fn(&Api, &Asked) -> Answered;
type Answered = Result<Response, Refusal>;

const DESCRIPTION: &str = include_str!("../openapi.yaml");
const OWN_NAMES: [&str; 11] =
    ["", "events", "jobs", "keys", "login", "logout", "minions", "openapi.yaml", "run", "stats", "token"];

fn route(method: MethodFilter, handler: Handler) -> MethodRouter<Arc<Api>> {
    on(method, move |State(api): State<Arc<Api>>, request: Request| async move {
        let asked = Asked::read(request, api.settings.max_request_body_size).await?;
        let busy = |_| Refusal(StatusCode::SERVICE_UNAVAILABLE, "The API is working on `thread_pool` requests.".into());
        let place = api.requests.clone().try_acquire_owned().map_err(busy)?;
        let answer = tokio::task::spawn_blocking(move || (handler(&api, &asked), place).0).await;
        answer.map_err(|_| Refusal(StatusCode::INTERNAL_SERVER_ERROR, "An unexpected error occurred".into()))?
    })
}

pub fn router(api: Arc<Api>) -> Result<Router, Error> {
    let (settings, get, post) = (&api.settings, |it| route(MethodFilter::GET, it), |it| route(MethodFilter::POST, it));
    let mut taken = Vec::from(OWN_NAMES);
    for path in
        [&settings.app, &settings.files].into_iter().flatten().map(|(path, _)| path).chain([&settings.webhook_url])
    {
        let first = path.split('/').nth(1).unwrap_or_default();
        if taken.contains(&first) || !is_plain(path) {
            return Err(Error::Path(path.clone()));
        }
        taken.push(first);
    }
    let mut paths = vec![("/events", get(events::stream)), ("/run", post(run)), ("/token", post(token))];
    let mut trees = vec![("/keys", get(keys).merge(post(new_key))), (&settings.webhook_url, post(events::hook))];
    if settings.enable_sessions {
        paths.extend([("/login", get(prompt).merge(post(login))), ("/logout", post(logout))]);
        trees.extend([("/jobs", get(jobs)), ("/minions", get(minions).merge(post(start_jobs)))]);
    }
    let mut router = Router::new().route("/", get(welcome).merge(post(run_in_session)));
    for (path, route) in trees.iter().cloned() {
        router = router.route(&format!("{path}/{{*rest}}"), route);
    }
    for (path, route) in paths.into_iter().chain(trees) {
        router = router.route(path, route.clone()).route(&format!("{path}/"), route);
    }
    router = router
        .route("/openapi.yaml", get(|_, _| Ok(([(CONTENT_TYPE, "application/yaml")], DESCRIPTION).into_response())));
    if let Some((path, page)) = &settings.app {
        router = router.nest_service(path, ServeFile::new(page));
    }
    if let Some((path, folder)) = &settings.files {
        router = router.nest_service(path, ServeDir::new(folder));
    }
    let router = router
        .fallback(async || Refusal(StatusCode::NOT_FOUND, "There is no such route. /openapi.yaml has them.".into()));
    let router = match settings.root_prefix.as_str() {
        "/" => router,
        prefix if is_plain(prefix) => {
            Router::new().nest(prefix, router).route(&format!("{prefix}/"), get(welcome).merge(post(run_in_session)))
        }
        prefix => return Err(Error::Path(prefix.into())),
    };
    Ok(router.layer(from_fn_with_state(api.clone(), at_the_door)).with_state(api))
}

fn is_plain(path: &str) -> bool {
    path.chars().all(|letter| letter.is_ascii_alphanumeric() || "/-_.~".contains(letter)) && !path.contains("//")
}

/// Any page may call the API, but only with a token that it was given: no other site's page gets the cookie's rights.
async fn at_the_door(State(api): State<Arc<Api>>, request: Request, next: Next) -> Response {
    let address = request.extensions().get::<IpAddr>().map(IpAddr::to_string).unwrap_or_default();
    let (method, path, allowed) =
        (request.method().clone(), request.uri().path().to_owned(), &api.settings.authorized_ips);
    let mut response = if !allowed.is_empty() && !allowed.contains(&address) {
        Refusal(StatusCode::FORBIDDEN, "Bad IP".into()).into_response()
    } else if method == Method::OPTIONS {
        let headers = "Content-Type, X-Auth-Token, X-Requested-With";
        [(ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"), (ACCESS_CONTROL_ALLOW_HEADERS, headers)].into_response()
    } else {
        next.run(request).await
    };
    response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    response.headers_mut().entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("private"));
    tracing::info!(address, %method, path, status = response.status().as_u16(), "request");
    response
}

/// The rest of the path after `start`, if there is any.
pub fn below(asked: &Asked, start: &str) -> Option<String> {
    let rest = asked.parts.uri.path().strip_prefix(start)?.trim_matches('/');
    (!rest.is_empty()).then(|| percent_encoding::percent_decode_str(rest).decode_utf8_lossy().into_owned())
}

fn run_all(api: &Api, asked: &Asked, chunks: Vec<Dict>, session: Option<&Credentials>) -> Result<Vec<Value>, Refusal> {
    let returns = chunks.into_iter().map(|chunk| api.run(&Chunk(chunk), session, asked.address));
    Ok(returns.collect::<Result<Vec<_>, _>>()?.concat())
}

fn run_one(api: &Api, asked: &Asked, chunk: Dict) -> Result<Value, Refusal> {
    Ok(run_all(api, asked, vec![chunk], Some(&asked.session()?))?.pop().unwrap_or_default())
}

/// What a runner gave, for a route that gives that alone.
fn value_of(in_full: &Value, otherwise: StatusCode) -> Result<Value, Refusal> {
    let end = RunnerEnd::within(&in_full.get("data").unwrap_or_default());
    if end.success { Ok(end.value) } else { Err(Refusal(otherwise, end.value.to_string())) }
}

fn welcome(_: &Api, asked: &Asked) -> Answered {
    asked.answer(dict! { "return" => "Welcome", "clients" => Vec::from(CLIENTS) })
}

fn run_in_session(api: &Api, asked: &Asked) -> Answered {
    let session = asked.session()?;
    asked.answer(dict! { "return" => run_all(api, asked, asked.lowstate()?, Some(&session))? })
}

fn run(api: &Api, asked: &Asked) -> Answered {
    asked.answer(dict! { "return" => run_all(api, asked, asked.lowstate()?, None)? })
}

fn prompt(_: &Api, asked: &Asked) -> Answered {
    Ok(([(WWW_AUTHENTICATE, "Session")], asked.answer(dict! { "status" => (), "return" => "Please log in" })?)
        .into_response())
}

fn log_in(api: &Api, asked: &Asked, chunk: Dict) -> Result<Login, Refusal> {
    let password = Password { wants_token: true, ..api.password(&Chunk(chunk), asked.address)? };
    Ok(api.connect()?.sign_on(Credentials::Password(password))?)
}

fn cookie(api: &Api, token: &str, seconds: f64) -> String {
    let secure = if api.settings.tls.is_some() { "; Secure" } else { "" };
    format!("{COOKIE_NAME}={token}; Max-Age={seconds:.0}; Path=/; HttpOnly; SameSite=Strict{secure}")
}

fn login(api: &Api, asked: &Asked) -> Answered {
    let Login { name, eauth, token, start, expire, mut perms } =
        log_in(api, asked, asked.lowstate()?.into_iter().next().unwrap_or_default())?;
    let token = token.unwrap_or_default();
    perms.sort_by_cached_key(|right| (right.as_str().is_none(), right.to_string()));
    let session = dict! { "token" => &token, "expire" => expire, "start" => start, "user" => name, "eauth" => eauth, "perms" => perms };
    Ok((
        [(SET_COOKIE, cookie(api, &token, expire - start)), (TOKEN_HEADER.clone(), token)],
        asked.answer(dict! { "return" => vec![session] })?,
    )
        .into_response())
}

fn logout(api: &Api, asked: &Asked) -> Answered {
    api.connect_as(asked.session()?)?.end_token(asked.token()?)?;
    Ok(([(SET_COOKIE, cookie(api, "", 0.0))], asked.answer(dict! { "return" => "Your token has been cleared" })?)
        .into_response())
}

fn token(api: &Api, asked: &Asked) -> Answered {
    let tokens = asked.lowstate()?.into_iter().map(|chunk| log_in(api, asked, chunk).map(|login| login.as_token()));
    asked.answer(tokens.collect::<Result<Vec<_>, _>>()?)
}

fn minions(api: &Api, asked: &Asked) -> Answered {
    let chunk =
        dict! { "client" => "local", "tgt" => below(asked, "/minions").unwrap_or("*".into()), "fun" => "grains.items" };
    asked.answer(dict! { "return" => vec![run_one(api, asked, chunk)?] })
}

fn start_jobs(api: &Api, asked: &Asked) -> Answered {
    let (session, chunks) = (asked.session()?, asked.lowstate()?);
    chunks.iter().for_each(|chunk| drop(chunk.insert("client", "local_async")));
    let started = run_all(api, asked, chunks, Some(&session))?;
    let links: Value =
        started.iter().filter_map(|job| job.get("jid")).map(|jid| dict! { "href" => format!("/jobs/{jid}") }).collect();
    Ok((StatusCode::ACCEPTED, asked.answer(dict! { "return" => started, "_links" => dict! { "jobs" => links } })?)
        .into_response())
}

fn jobs(api: &Api, asked: &Asked) -> Answered {
    let Some(jid) = below(asked, "/jobs") else {
        let listed =
            run_one(api, asked, dict! { "client" => "runner", "fun" => "jobs.list_jobs", "full_return" => true })?;
        return asked.answer(dict! { "return" => vec![value_of(&listed, StatusCode::INTERNAL_SERVER_ERROR)?] });
    };
    let job = run_one(
        api,
        asked,
        dict! { "client" => "runner", "fun" => "jobs.list_job", "jid" => jid, "full_return" => true },
    )?;
    let job = value_of(&job, StatusCode::NOT_FOUND)?;
    let results = job.get("Result").and_then(|results| results.as_dict().cloned()).unwrap_or_default();
    let returns: Dict = results.iter().map(|(minion, result)| (minion, result.get("return"))).collect();
    asked.answer(dict! { "info" => vec![job], "return" => vec![returns] })
}

fn keys(api: &Api, asked: &Asked) -> Answered {
    let chunk = match below(asked, "/keys") {
        Some(id) => dict! { "client" => "wheel", "fun" => "key.finger", "match" => id },
        None => dict! { "client" => "wheel", "fun" => "key.list_all" },
    };
    asked.answer(dict! { "return" => value_of(&run_one(api, asked, chunk)?, StatusCode::INTERNAL_SERVER_ERROR)? })
}

/// A new, accepted key pair, as a tar file.
fn new_key(api: &Api, asked: &Asked) -> Answered {
    let chunk = asked.lowstate()?.into_iter().next().unwrap_or_default();
    let id = chunk.remove("mid").or_else(|| chunk.get("id_")).unwrap_or_default();
    chunk.extend(dict! { "client" => "wheel", "fun" => "key.gen_accept", "id_" => &id }.iter());
    let pair = value_of(&run_all(api, asked, vec![chunk], None)?.pop().unwrap_or_default(), StatusCode::BAD_REQUEST)?;
    let mut archive = tar::Builder::new(Vec::new());
    for (name, half, mode) in [("minion.pub", "pub", 0o644), ("minion.pem", "priv", 0o600)] {
        let taken = || Refusal(StatusCode::CONFLICT, format!("{id} has a key. 'force' replaces it."));
        let (pem, mut header) = (pair.get(half).ok_or_else(taken)?.to_string(), tar::Header::new_ustar());
        header.set_size(pem.len() as u64);
        header.set_mode(mode);
        archive.append_data(&mut header, name, pem.as_bytes()).map_err(Refusal::invalid)?;
    }
    let name = id.to_string().replace(|letter: char| !letter.is_ascii_alphanumeric() && !"-_.".contains(letter), "_");
    let headers = [
        (CONTENT_TYPE, "application/x-tar".into()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"saltkeys-{name}.tar\"")),
    ];
    Ok((headers, archive.into_inner().map_err(Refusal::invalid)?).into_response())
}
