//! Tokens from an OpenID Connect provider, by OAuth's client credentials grant.

use std::time::{Duration, SystemTime};

use nextact_runtime::root_cause;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, Url, redirect};
use serde_json::Value;

use super::{Token, invalid};
use crate::BusError;
use crate::properties::Properties;

const ENDPOINT: &str = "sasl.oauthbearer.token.endpoint.url";
/// For a provider that does not say how long its tokens last.
const ASSUMED_SECONDS: u64 = 300;
const LONGEST_SECONDS: u64 = 86_400;

pub struct Provider {
    http: Client,
    endpoint: Url,
    client_id: String,
    secret: String,
    scope: Option<String>,
}

impl Provider {
    pub fn new(properties: &mut Properties) -> Result<Self, BusError> {
        let scope = properties.take("sasl.oauthbearer.scope");
        let mut needed = |key| properties.take(key).ok_or_else(|| invalid(key, "oidc needs it"));
        let endpoint =
            needed(ENDPOINT)?.parse().map_err(|_| invalid(ENDPOINT, "it is not a URL"))?;
        let http = Client::builder()
            .timeout(Duration::from_secs(10))
            .redirect(redirect::Policy::none())
            .pool_max_idle_per_host(0)
            .build();
        Ok(Self {
            http: http.map_err(|error| BusError::Token(error.to_string()))?,
            endpoint,
            client_id: needed("sasl.oauthbearer.client.id")?,
            secret: needed("sasl.oauthbearer.client.secret")?,
            scope,
        })
    }

    pub async fn token(&self) -> Result<Token, String> {
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .extend_pairs(self.scope.iter().map(|scope| ("scope", scope)))
            .finish();
        let request = self
            .http
            .post(self.endpoint.clone())
            .basic_auth(&self.client_id, Some(&self.secret))
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json");
        let response = request.body(form).send().await.map_err(no_answer)?;
        let (status, body) = (response.status(), response.bytes().await.map_err(no_answer)?);
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let Some(value) = answer["access_token"].as_str() else {
            // Only the standard's error code: the rest of an answer may quote the request.
            let error = answer["error"].as_str().unwrap_or("no access_token");
            return Err(format!(
                "the token endpoint answered {status} ({error}); \
                 check kafka.sasl.oauthbearer.client.id, its secret and its scope"
            ));
        };
        // Some providers give the number as text.
        let lasts = &answer["expires_in"];
        let seconds = lasts.as_u64().or_else(|| lasts.as_str()?.parse().ok());
        let lasts = Duration::from_secs(seconds.unwrap_or(ASSUMED_SECONDS).min(LONGEST_SECONDS));
        Ok(Token { value: value.to_owned(), expires: SystemTime::now() + lasts })
    }
}

fn no_answer(error: reqwest::Error) -> String {
    format!("kafka.{ENDPOINT} does not answer: {}", root_cause(&error.without_url()))
}
