"""The page as Home Assistant shows it: in a frame, under a path, from behind a proxy."""

from http.client import HTTPConnection

from tests.helpers import until
from tests.rig.servers import http_server
from tests.service.daemons import ask
from tests.service.sinks.web.rig import TABLET

PROXY = "127.0.0.2"
PATH = "/api/hassio_ingress/s3cret"


def ingress(port):
    """Forward as the Supervisor does: every header but the charset, and from its own address."""

    def answer(request):
        if not request.path.startswith(f"{PATH}/"):
            frame = f'<iframe src="{PATH}/" width="1100" height="850"></iframe>'
            request.reply(200, f"<!doctype html>{frame}".encode())
            return
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        add_on = HTTPConnection("127.0.0.1", port, timeout=30, source_address=(PROXY, 0))
        add_on.request(request.command, request.path.removeprefix(PATH), body, {**request.headers})
        reply = add_on.getresponse()
        request.send_response(reply.status)
        for name, value in reply.getheaders():
            request.send_header(name, value.removesuffix("; charset=utf-8"))
        request.end_headers()
        request.wfile.write(reply.read())
        add_on.close()

    return http_server(answer)


def test_the_page_works_through_ingress_and_no_other_way(browser, new_home, knock):
    with ingress(new_home.port) as proxy:
        new_home.client = PROXY
        new_home.start("--history", "--clips", "knock", more=f"web.ingress_proxy = '{PROXY}'")
        browser.open(proxy.replace("127.0.0.1", TABLET))
        browser.switch_to.frame(0)
        browser.shows("#sounds", "Doorbell")
        assert "knock" in new_home.hears(knock)
        browser.shows("#events", "Knock")
        browser.choose("bark")
        browser.click("#mute")
        browser.find("#unmute")
        browser.click('#events [data-key="play"]')
        until(lambda: browser.execute_script("return player.duration > 1"))
        browser.switch_to.default_content()

    assert ask(new_home, "/api/live", **{"Sec-Fetch-Site": "cross-site"})[0] == 403
    new_home.client = "127.0.0.1"
    for path in ("/", "/api/live", "/metrics", "/watchdog"):
        assert ask(new_home, path, **{"X-Forwarded-For": PROXY, "X-Ingress-Path": PATH})[0] == 403
