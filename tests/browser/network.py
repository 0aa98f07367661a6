"""A slow link between a page and the server."""


def slow_link(page, latency_ms=700):
    """Delay every reply to this page from now on. The server still gets each request at once."""
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    conditions = {"offline": False, "latency": latency_ms, "downloadThroughput": -1, "uploadThroughput": -1}
    session.send("Network.emulateNetworkConditions", conditions)
