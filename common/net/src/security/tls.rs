//! TLS: whom a process trusts and, if it is a server, the certificate that it shows.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;
use std::sync::Arc;

use dfs_types::{Error, Result};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};
use tokio_util::either::Either;

/// A connection, with or without TLS.
pub type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// The certificate authorities that a process trusts, in a form that it can pass to child processes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Trust {
    System,
    /// Their certificates, in DER.
    Authorities(Vec<Vec<u8>>),
}

#[derive(Clone)]
pub struct Tls {
    trust: Arc<Trust>,
    verifier: Arc<dyn ServerCertVerifier>,
    client: Arc<ClientConfig>,
    server: Option<Arc<ServerConfig>>,
    chain: Arc<[CertificateDer<'static>]>,
}

impl Tls {
    /// The first byte that a TLS client sends. Neither HTTP nor Hadoop's protocols begin with it.
    pub const HANDSHAKE: u8 = 0x16;

    /// Trusts the authorities in a PEM file or, without one, those that the operating system trusts.
    pub fn trusting(authorities: Option<&Path>) -> Result<Self> {
        let Some(path) = authorities else { return Self::with_trust(Trust::System) };
        let certificates = certificates_in(path)?.iter().map(|certificate| certificate.to_vec()).collect();
        Self::with_trust(Trust::Authorities(certificates)).map_err(unusable(path, "an authority"))
    }

    pub fn with_trust(trust: Trust) -> Result<Self> {
        let invalid = |reason| Error::InvalidArgument { reason };
        let verifier: Arc<dyn ServerCertVerifier> = match &trust {
            Trust::Authorities(certificates) => {
                verifier_of(certificates).map_err(|error| invalid(error.to_string()))?
            }
            Trust::System => Arc::new(
                rustls_platform_verifier::Verifier::new(provider())
                    .map_err(|error| invalid(format!("cannot read this system's authorities: {error}")))?,
            ),
        };
        let client = client_settings().dangerous().with_custom_certificate_verifier(verifier.clone());
        let client = Arc::new(client.with_no_client_auth());
        Ok(Self { trust: trust.into(), verifier, client, server: None, chain: Arc::default() })
    }

    pub fn trust(&self) -> &Trust {
        &self.trust
    }

    /// For a server: the PEM files of its certificate, followed by any intermediate ones, and of its key.
    pub fn showing(self, certificate: &Path, key: &Path) -> Result<Self> {
        let chain = certificates_in(certificate)?;
        let private = PrivateKeyDer::from_pem_file(key).map_err(unusable(key, "an unencrypted key in PEM"))?;
        let server = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|settings| settings.with_no_client_auth().with_single_cert(chain.clone(), private))
            .map_err(unusable(key, "the key of the certificate"))?;
        Ok(Self { server: Some(Arc::new(server)), chain: chain.into(), ..self })
    }

    /// Verifies our own certificate for `host` at startup, as every peer will later.
    pub fn check_certificate(&self, host: &str) -> Result<()> {
        let invalid = |reason| Error::InvalidArgument { reason };
        let (own, intermediates) =
            self.chain.split_first().ok_or_else(|| invalid("a server needs --tls-cert and --tls-key".to_owned()))?;
        let name = Self::server_name(host).map_err(|error| invalid(format!("{host}: {error}")))?;
        self.verifier.verify_server_cert(own, intermediates, &name, &[], UnixTime::now()).map(drop).map_err(|error| {
            let rule = "it must name that host, be signed by --tls-ca, and not be an authority itself (CA:FALSE)";
            invalid(format!("peers that call {host} would refuse --tls-cert: {error}; {rule}"))
        })
    }

    pub fn client_config(&self) -> Arc<ClientConfig> {
        self.client.clone()
    }

    pub fn server_config(&self) -> Option<Arc<ServerConfig>> {
        self.server.clone()
    }

    /// A URL keeps an IPv6 address in brackets, and a certificate does not.
    pub fn server_name(host: &str) -> io::Result<ServerName<'static>> {
        host.trim_matches(['[', ']']).to_owned().try_into().map_err(io::Error::other)
    }

    pub async fn connect(&self, host: &str, socket: TcpStream) -> io::Result<Stream> {
        let stream = TlsConnector::from(self.client_config()).connect(Self::server_name(host)?, socket).await?;
        Ok(Either::Right(Box::new(stream.into())))
    }

    /// Uses TLS if the peer starts a handshake. Otherwise returns a plain stream, and the caller decides what to allow.
    pub async fn accept(&self, socket: TcpStream) -> io::Result<Stream> {
        let mut first = [0];
        socket.peek(&mut first).await?;
        match self.server_config().filter(|_| first == [Self::HANDSHAKE]) {
            Some(config) => Ok(Either::Right(Box::new(TlsAcceptor::from(config).accept(socket).await?.into()))),
            None => Ok(Either::Left(socket)),
        }
    }

    /// For an HTTP client that will use no TLS, and must not spend its start on reading the system's authorities.
    pub(crate) fn config_without_roots() -> ClientConfig {
        client_settings().with_root_certificates(RootCertStore::empty()).with_no_client_auth()
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds with only a C compiler")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn client_settings() -> rustls::ConfigBuilder<ClientConfig, rustls::WantsVerifier> {
    let settings = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    settings.expect("ring has ciphers for the default versions")
}

fn verifier_of(authorities: &[Vec<u8>]) -> Result<Arc<WebPkiServerVerifier>, Box<dyn std::error::Error>> {
    let mut roots = RootCertStore::empty();
    for certificate in authorities {
        roots.add(certificate.as_slice().into())?;
    }
    Ok(WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build()?)
}

fn certificates_in(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    const WANTED: &str = "certificates in PEM";
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = read.map_err(unusable(path, WANTED))?;
    if certificates.is_empty() {
        return Err(unusable(path, WANTED)("it holds none"));
    }
    Ok(certificates)
}

fn unusable<E: Display>(path: &Path, wanted: &str) -> impl FnOnce(E) -> Error {
    move |error| Error::InvalidArgument { reason: format!("{}: cannot read it as {wanted}: {error}", path.display()) }
}
