"""An SMTP server on loopback that prints its port, and then each mail as JSON.

Options: starttls, tls (with cert.pem and key.pem), login (ops, sesame).
It refuses recipients named gone, puts off twice each whose name begins with busy,
and ends when its standard input does.
"""

import asyncio
import email
import email.policy
import json
import logging
import ssl
import sys
import warnings

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session


class Printer:
    """The handler; aiosmtpd chooses the names of its methods."""

    def __init__(self) -> None:
        self.put_off: dict[str, int] = {}

    async def handle_RCPT(
        self,
        server: SMTP,
        session: Session,
        envelope: Envelope,
        address: str,
        options: list[str],
    ) -> str:
        if address.startswith("gone@"):
            return "550 No such user"
        if address.startswith("busy") and self.put_off.get(address, 0) < 2:
            self.put_off[address] = self.put_off.get(address, 0) + 1
            return "451 Try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(
        self, server: SMTP, session: Session, envelope: Envelope
    ) -> str:
        assert envelope.original_content and server.transport
        message = email.message_from_bytes(
            envelope.original_content, policy=email.policy.default
        )
        mail = {
            "recipients": envelope.rcpt_tos,
            "headers": dict(message.items()),
            "body": message.get_content(),
            "tls": server.transport.get_extra_info("ssl_object") is not None,
            "logged_in": bool(session.authenticated),
        }
        print(json.dumps(mail), flush=True)
        return "250 OK"


def authenticate(
    server: SMTP,
    session: Session,
    envelope: Envelope,
    mechanism: str,
    login: LoginPassword,
) -> AuthResult:
    is_known = (login.login, login.password) == (b"ops", b"sesame")
    return AuthResult(success=is_known, handled=False)


async def serve(options: list[str]) -> None:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("cert.pem", "key.pem")

    printer = Printer()

    def protocol() -> SMTP:
        return SMTP(
            printer,
            hostname="localhost",
            tls_context=tls if "starttls" in options else None,
            authenticator=authenticate,
            auth_required="login" in options,
            # aiosmtpd counts only STARTTLS as TLS.
            auth_require_tls="starttls" in options,
        )

    server = await asyncio.get_running_loop().create_server(
        protocol, "127.0.0.1", 0, ssl=tls if "tls" in options else None
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


# The tests break handshakes on purpose.
logging.disable(logging.CRITICAL)
warnings.simplefilter("ignore")
asyncio.run(serve(sys.argv[1:]))
