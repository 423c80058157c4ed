//! Checking a database's certificate as far as `sslmode` asks, and saying why that failed.
//!
//! PostgreSQL's manual makes certificates that the web's rules refuse: self-signed ones that are
//! their own authority, and ones that have their name only as the common name.

use std::error::Error as _;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, ServerName, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError as Fault, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use x509_parser::prelude::{GeneralName, X509Certificate};

#[derive(Debug)]
pub(super) struct Verifier {
    algorithms: WebPkiSupportedAlgorithms,
    /// With none, any certificate will do, and the server need only hold its key.
    trust: Option<Trust>,
}

#[derive(Debug)]
struct Trust {
    roots: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
    checks_name: bool,
}

impl Verifier {
    pub fn of_nothing(provider: &CryptoProvider) -> Verifier {
        Verifier { algorithms: provider.signature_verification_algorithms, trust: None }
    }

    pub fn new(
        provider: &Arc<CryptoProvider>,
        roots: Vec<CertificateDer<'static>>,
        revocations: Vec<CertificateRevocationListDer<'static>>,
        checks_name: bool,
    ) -> Result<Verifier, String> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let chains = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone());
        let chains = chains.with_crls(revocations).enforce_revocation_expiration().build();
        let chains = chains.map_err(|error| format!("{error}; check sslrootcert and sslcrl"))?;
        let trust = Some(Trust { roots, chains, checks_name });
        Ok(Verifier { trust, ..Verifier::of_nothing(provider) })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        let parsed = parse(own)?;
        if parsed.subject() == parsed.issuer() && trust.roots.contains(own) {
            let valid = parsed.validity();
            match i64::try_from(now.as_secs()).unwrap_or(i64::MAX) {
                now if now < valid.not_before.timestamp() => return Err(Fault::NotValidYet.into()),
                now if now > valid.not_after.timestamp() => return Err(Fault::Expired.into()),
                _ => {}
            }
        } else {
            match trust.chains.verify_server_cert(own, intermediates, name, ocsp, now) {
                // rustls looks at the name last, once the chain has passed.
                Ok(_) | Err(Error::InvalidCertificate(Fault::NotValidForNameContext { .. })) => {}
                Err(error) => return Err(error),
            }
        }
        let has_name = || {
            ParsedCertificate::try_from(own).is_ok_and(|it| verify_server_name(&it, name).is_ok())
        };
        if trust.checks_name && !has_name() && !has_common_name(&parsed, name) {
            return Err(Fault::NotValidForName.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(own)?;
        let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(|_| Fault::BadEncoding)?;
        let offered = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = offered.flat_map(|(_, algorithms)| *algorithms);
        match algorithms.any(|it| key.verify_signature(*it, message, signed.signature()).is_ok()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(Fault::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &public_key(own)?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// The key in a certificate of any version. rustls reads only version 3.
pub(super) fn public_key<'a>(
    own: &'a CertificateDer<'_>,
) -> Result<SubjectPublicKeyInfoDer<'a>, Error> {
    Ok(parse(own)?.tbs_certificate.subject_pki.raw.into())
}

fn parse<'a>(own: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Error> {
    Ok(x509_parser::parse_x509_certificate(own).map_err(|_| Fault::BadEncoding)?.1)
}

/// The common name counts only where there is no alternative name of the host's kind.
fn has_common_name(certificate: &X509Certificate<'_>, name: &ServerName<'_>) -> bool {
    let is_dns = matches!(name, ServerName::DnsName(_));
    let Ok(alternatives) = certificate.subject_alternative_name() else { return false };
    let outranks = |other: &GeneralName<'_>| match other {
        GeneralName::DNSName(_) => is_dns,
        GeneralName::IPAddress(_) => !is_dns,
        _ => false,
    };
    let name = name.to_str();
    let wildcard = name.split_once('.').filter(|_| is_dns).map(|(_, parent)| format!("*.{parent}"));
    let common = certificate.subject().iter_common_name().next().and_then(|it| it.as_str().ok());
    !alternatives.iter().flat_map(|it| &it.value.general_names).any(outranks)
        && common.is_some_and(|common| {
            wildcard
                .as_deref()
                .into_iter()
                .chain([&*name])
                .any(|it| it.eq_ignore_ascii_case(common))
        })
}

/// Whether TLS failed. The driver tells of a failed handshake only in words.
pub(super) fn is_of_tls(error: &tokio_postgres::Error) -> bool {
    tls_error(error).is_some() || error.to_string() == "error performing TLS handshake"
}

fn tls_error(error: &tokio_postgres::Error) -> Option<&Error> {
    error.source()?.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref()
}

/// Why TLS failed, if it did, and the setting that helps.
pub(super) fn explain(error: &tokio_postgres::Error) -> Option<String> {
    let Some(failure @ Error::InvalidCertificate(fault)) = tls_error(error) else {
        let remedy = "Check the server's ssl settings, and here sslmode and sslcert";
        return is_of_tls(error).then(|| format!("{}. {remedy}", super::message(error)));
    };
    let detail = match fault {
        Fault::Other(other) => other.0.downcast_ref(),
        _ => None,
    };
    Some(match (fault, detail) {
        (Fault::UnknownIssuer | Fault::BadSignature, _) | (_, Some(webpki::Error::CaUsedAsEndEntity)) => {
            "its certificate is from no authority that is trusted here. Name the authority's \
             certificate with sslrootcert=FILE, or encrypt without verifying, with sslmode=prefer"
                .into()
        }
        (Fault::NotValidForName, _) => {
            "its certificate is for another name. Connect by that name, or check only the authority, \
             with sslmode=verify-ca and sslrootcert=FILE"
                .into()
        }
        (_, Some(webpki::Error::UnsupportedCertVersion)) => {
            "its certificate is of X.509 version 1, which cannot be verified. Issue it again with a \
             subjectAltName, or encrypt without verifying, with sslmode=prefer and no sslrootcert"
                .into()
        }
        _ => format!("{failure}. Renew the server's certificate, or check sslrootcert and sslcrl"),
    })
}
