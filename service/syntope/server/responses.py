"""Sending a page."""

from fastapi.responses import HTMLResponse

from syntope.pages import html
from syntope.server.service import Service


def page_response(page: str, status: int = 200) -> HTMLResponse:
    """Send a page with its security policy. Only a header can forbid framing the page."""
    policy = f"{html.security_policy(served=True)}; frame-ancestors 'none'"
    return HTMLResponse(page, status, {"Content-Security-Policy": policy})


def site_page(service: Service, template: str, root: str, **values: object) -> HTMLResponse:
    """Fill a template, and send it. `root` is as for `html.render_page`."""
    return page_response(
        html.render_page(template, root, is_writable=service.is_writable, **values)
    )
