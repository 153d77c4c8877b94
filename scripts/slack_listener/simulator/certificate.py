"""A self-signed certificate for the loopback address, made afresh so that no key is ever kept."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory

from .loopback import HOST

VALIDITY = timedelta(days=30)


class Certificate:
    """A server uses `context`, and a client trusts the file at `path`."""

    def __init__(self) -> None:
        self._folder = TemporaryDirectory(prefix="simulated-slack-")
        self.path = Path(self._folder.name, "certificate.pem")
        key_path = self.path.with_name("key.pem")
        certificate, key = _generate()
        self.path.write_bytes(certificate)
        key_path.write_bytes(key)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(self.path, key_path)

    def remove(self) -> None:
        self._folder.cleanup()


def _generate() -> tuple[bytes, bytes]:
    # Only tests and benchmarks use TLS, so the demo must not need this package.
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=Simulated Slack")
    addresses = x509.SubjectAlternativeName([x509.IPAddress(ip_address(HOST))])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - VALIDITY)
        .not_valid_after(now + VALIDITY)
        .add_extension(addresses, critical=False)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return certificate.public_bytes(Encoding.PEM), private
