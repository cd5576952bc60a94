"""Sending a page."""

from fastapi.responses import HTMLResponse

from syntope.pages import html


def page_response(page: str, status: int = 200) -> HTMLResponse:
    """Send a page with its security policy. Only a header can forbid framing the page."""
    policy = f"{html.security_policy(served=True)}; frame-ancestors 'none'"
    return HTMLResponse(page, status, {"Content-Security-Policy": policy})
