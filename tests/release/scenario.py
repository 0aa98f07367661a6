"""What people do with a released Qadra, so that it has one of everything stored and much of it unfinished.

Nothing here may expire, because the tests go on with it years later.
"""

from tests.api import Api
from tests.graphs import asks, graph, line, node, sets, when
from tests.release.session import Session
from tests.services import eventually
from tests.standins.base import Reply

CENTURY_SECONDS = 100 * 365 * 86_400
PASSWORD = "correct horse battery"
CONNECTION_SECRET = "Bearer key-of-the-billing-service"
HANDBOOK = "Refunds are paid within fourteen days.\n\nThe café in Zürich closes at five."
SALARIES = "The salary of a director is 90,000."
NOTE = "The delivery came two days late."
# These gain records after their replies are recorded. Any other list must stay as it was, or it shows someone too much.
GROWING_LISTS = ("/flows", "/flows/executions?detail=brief")
MEMBERS = {
    "ada": ["--role", "admin"],
    "olive": ["--role", "operator"],
    "fay": ["--role", "operator", "finance"],
    "april": ["--role", "approver"],
    "uma": ["--role", "user"],
    "otto": ["--role", "admin", "--tenant", "elsewhere"],
}


class Scenario:
    """`play` fills the installation, and leaves the `names`, `replies` and `flow` of a recording."""

    def __init__(self, installation, standins):
        self.qadra, self.standins = installation, standins
        self.names, self.replies, self.flow = {}, [], None
        self.members, self.to_read = {}, []

    def play(self):
        self.qadra.env["QADRA_APPROVAL_SECONDS"] = str(CENTURY_SECONDS)
        self.add_members_and_connections()
        server = self.qadra.serve()
        self.set_up_in_the_admin()
        self.add_an_outgoing_webhook()
        self.add_knowledge()
        self.pause_inside_a_map()
        self.pause_inside_a_loop()
        self.request_approvals()
        self.fail_an_execution()
        self.save_a_case()
        self.ask_agents()
        self.chat()
        self.add_a_webhook_trigger()
        self.record_replies()
        # What follows moves on as soon as any worker runs, so it is kept out of the recorded lists.
        self.stop_in_the_middle_of_a_step(server)
        self.add_a_schedule()

    def add_members_and_connections(self):
        self.qadra.run("user", "add", "ada", "--role", "admin", "--superuser", "--password-stdin", stdin=PASSWORD)
        tokens = {name: self.qadra.json("token", "create", name, *flags)["token"] for name, flags in MEMBERS.items()}
        self.members = {name: Api(token, self.qadra.url) for name, token in tokens.items()}
        self.names["tokens"] = tokens
        self.names["revoked_token"] = self.qadra.json("token", "create", "olive")["token"]
        self.qadra.run("token", "revoke", self.names["revoked_token"])
        header = f"Authorization: {CONNECTION_SECRET}"
        self.qadra.run("connection", "add", "billing", self.standins.service.url, "--header", header)
        self.qadra.run("connection", "add", "engine", self.standins.docker.url, "--kind", "docker")
        self.qadra.run("tool", "allow", "restart_container", "checkout")
        self.qadra.run("tool", "allow", "restart_container", "console")
        self.read("/me", *MEMBERS)
        self.read("/connections", "ada", "otto")

    def set_up_in_the_admin(self):
        with Session(self.qadra.url) as ada:
            ada.sign_in("ada", PASSWORD)
            agent = {"name": "librarian", "instructions": "Answer from the handbook.", "tools": ["knowledge_search"]}
            ada.submit("/admin/agents/agent/add/", **agent, max_turns=4)
            ada.submit("/admin/agents/toolrule/?tool=host_snapshot", roles="operator")  # The tool is turned off.

    def add_an_outgoing_webhook(self):
        given = {"name": "approvers", "url": f"{self.standins.service.url}/notices", "role": "approver"}
        hook = self.members["ada"].post("/notices/hooks", given)
        self.names |= {"hook": hook["id"], "hook_secret": hook["signing_secret"]}
        self.read("/notices/hooks", "ada")

    def add_knowledge(self):
        fay = self.members["fay"]
        handbook = fay.http.post("/api/knowledge/documents?wait=60", files={"file": ("handbook.txt", HANDBOOK)})
        assert handbook.json()["status"] == "ready", handbook.text
        fay.post("/knowledge/documents", {"title": "Salaries", "text": SALARIES, "roles": ["finance"]})
        fay.post("/knowledge/triples", {"subject": "Acme", "predicate": "supplies", "object": "bolts"})
        fay.post("/knowledge/triples", {"subject": "Acme", "predicate": "owes", "object": "500", "roles": ["finance"]})
        self.read("/knowledge/documents", "fay", "uma")
        self.read("/knowledge/triples", "fay", "uma")
        lookup = self.save("lookup", line(node("KnowledgeLookup", query="salary of a director", limit=1)))
        self.keep_execution("restricted_execution", fay.run(lookup), "completed", "fay", "olive")

    def pause_inside_a_map(self):
        """Of the Map's four children, one has finished, two wait for an answer and one has not started."""
        child = graph(
            "start>large large:true>ask>end_asked large:false>end_small",
            large=when("item > 100"),
            ask=asks({"name": "pay", "type": "boolean"}, prompt="Pay {{ item }}?"),
            end_asked=node("End", output={"amount": "{{ item }}", "paid": "{{ pay }}"}),
            end_small=node("End", output={"amount": "{{ item }}", "paid": True}),
        )
        each = node("Map", items="amounts", flow=child, concurrency=2)
        flow, uma = self.save("payments", line(each, output={"payments": "{{ n1 }}"})), self.members["uma"]
        started = uma.run(flow, {"amounts": [10, 200, 300, 40]}, headers={"Idempotency-Key": "payments-of-may"})
        paused = uma.until(started, lambda now: len(now["waiting"]) == 2 and now["status"] == "paused")
        self.keep_execution("paused_in_map", paused, "paused", "uma", "otto")
        self.read("/flows/questions", "uma")

    def pause_inside_a_loop(self):
        drawn = graph(
            "start>each each:body>ask each:done>end",
            each=node("Loop", items="names", collect="[item, grade]"),
            ask=asks({"name": "grade", "type": "integer"}, prompt="Grade {{ item }}"),
            end=node("End", output={"grades": "{{ each }}"}),
        )
        uma = self.members["uma"]
        first_round = uma.run(self.save("grades", drawn), {"names": ["Ann", "Bob"]})
        self.keep_execution("paused_in_loop", uma.answer(first_round, {"grade": 1}), "paused", "uma")

    def request_approvals(self):
        """A flow's request is pending. A request made through the API is approved, and not yet used."""
        olive = self.members["olive"]
        restart = node("Tool", tool="restart_container", target="checkout", reason="It is stuck.")
        paused = olive.run(self.save("restart", line(restart, output={"restarted": "{{ n1.restarted }}"})))
        self.keep_execution("awaiting_approval", paused, "paused", "olive")
        self.names["pending_approval"] = paused["waiting"][0]["wait_id"]
        direct = olive.post("/approvals", {"tool": "restart_container", "target": "console", "reason": "It is slow."})
        # No notice may be left to send. Deliveries are kept for a week only, so they are not among the replies.
        eventually(lambda: self.delivery_statuses() == ["sent", "sent"], what="the notices of both requests")
        self.members["april"].post(f"/approvals/{direct['id']}/approve", {"comment": "Go ahead."})
        self.names["unused_approval"] = direct["id"]
        self.read("/approvals", "april", "uma")

    def fail_an_execution(self):
        service = self.standins.service
        service.replies |= {"/reserve": [Reply({"reservation": 7})], "/charge": [Reply({"error": "down"}, 503)]}
        reserve = node("Http", connection="billing", method="POST", url="/reserve")
        charge = node("Http", connection="billing", method="POST", url="/charge", json="{{ n1.body }}")
        flow = self.save("charge", line(reserve, charge, output={"status": "{{ n2.status }}"}))
        self.keep_execution("failed_execution", self.members["olive"].run(flow), "failed", "olive")
        self.names["key_of_failed_call"] = service.calls("/charge")[0].headers["Idempotency-Key"]

    def save_a_case(self):
        olive = self.members["olive"]
        drawn = graph(
            "start>read>sum_up>end",
            start=node("Start", inputs=[{"name": "note", "type": "file"}]),
            read=node("ReadDocument", file="note"),
            sum_up=node("LLM", prompt="Sum up: {{ read.text }}"),
            end=node("End", output={"summary": "{{ sum_up }}"}),
        )
        flow = self.save("summary", drawn)
        olive.call("PATCH", f"/flows/{flow['id']}", {"description": "Sums up a note."})
        # An upload that no execution was given would be deleted after a day.
        self.names["file"] = olive.http.post("/api/files", files={"file": ("note.txt", NOTE)}).json()["id"]
        self.standins.model.replies.append("It was late.")
        done = olive.run(flow, {"note": self.names["file"]})
        self.keep_execution("completed_execution", done, "completed", "olive")
        olive.post(f"/flows/executions/{done['id']}/save-test", {"name": "A late delivery"})
        self.flow = olive.get(f"/flows/{flow['id']}/export")
        for part in ("versions", "cases", "export"):
            self.read(f"/flows/{flow['id']}/{part}", "olive")
        self.read(f"/flows/executions/{done['id']}/state?seq=5", "olive")

    def ask_agents(self):
        self.standins.model.replies += [[("knowledge_search", {"query": "refunds"})], "In fourteen days [1]."]
        run = self.members["uma"].post("/agents/librarian/ask", {"question": "How soon are refunds paid?"})
        self.keep_run("run", run, "uma")
        self.standins.model.replies.append("It is 90,000 [1].")
        run = self.members["fay"].post("/agents/knowledge/ask", {"question": "What is the salary of a director?"})
        self.keep_run("restricted_run", run, "fay", "olive")
        self.read("/tools/calls", "olive")

    def chat(self):
        """One conversation is with the assistant. The other is pinned to a flow, whose execution is then private."""
        uma = self.members["uma"]
        self.standins.model.replies.append("Hello, Uma.")
        echo = self.save("echo", line(output={"answer": "{{ user_message }} after {{ history | length }}"}))
        for name, partner in {"conversation": {}, "pinned_conversation": {"flow_id": echo["id"]}}.items():
            self.names[name] = uma.post("/conversations", partner)["id"]
            reply = uma.post(f"/conversations/{self.names[name]}/messages", {"content": "I am Uma."})
            assert reply["status"] == "completed", reply
            self.read(f"/conversations/{self.names[name]}", "uma", "olive")
        self.read(f"/flows/executions/{reply['executions'][0]['id']}", "olive")
        self.read("/conversations", "uma")

    def add_a_webhook_trigger(self):
        olive = self.members["olive"]
        flow = self.save("ticket", line(output={"ticket": "{{ ticket }}", "by": "{{ qadra.user }}"}))
        given = {"name": "helpdesk", "kind": "webhook", "input": {"ticket": "{{ body.id }}"}}
        trigger = olive.post(f"/flows/{flow['id']}/triggers", given)
        self.names |= {"webhook": trigger["id"], "webhook_secret": trigger["secret"]}
        receipt = olive.http.post(
            f"/hooks/{trigger['id']}", json={"id": 1}, headers={"Authorization": trigger["secret"]}
        )
        olive.rested({"id": receipt.json()["execution_id"]})
        self.read(f"/triggers/{trigger['id']}", "olive")
        self.read(f"/triggers/{trigger['id']}/firings", "olive")

    def record_replies(self):
        self.read("/flows/executions", "otto")
        for path in GROWING_LISTS:
            self.read(path, "ada")
        for path, member in self.to_read:
            response = self.members[member].send("GET", path)
            body = response.json() if response.status_code == 200 else None
            self.replies.append({"path": path, "member": member, "status": response.status_code, "body": body})

    def stop_in_the_middle_of_a_step(self, server):
        """The server is killed during a call, so the execution's checkpoint is behind its journal."""
        call = node("Http", connection="billing", method="POST", url="/held")
        flow = self.save("interrupted", line(sets(before="kept"), call, output={"before": "{{ before }}"}))
        self.names["interrupted_execution"] = self.members["olive"].start(flow)["id"]
        self.standins.service.wait_for("/held")
        self.names["key_of_interrupted_call"] = self.standins.service.calls("/held")[0].headers["Idempotency-Key"]
        server.kill()
        server.wait()

    def add_a_schedule(self):
        """It is due every minute, so it fires as soon as a later release starts, whatever the date is then."""
        flow = {"name": "digest", "flow_data": line(output={"tick": "{{ at }}"})}
        self.qadra.run("flow", "import", self.qadra.write("digest.json", flow))
        flags = ["--cron", "* * * * *", "--timezone", "Asia/Tokyo", "--input", '{"at": "{{ tick }}"}', "--as", "olive"]
        shown = self.qadra.json("trigger", "add", "digest", "minutely", *flags)
        self.names["schedule"] = shown["id"]
        lasting = {key: value for key, value in shown.items() if key not in ("next_ticks", "last_firing")}
        self.replies.append({"path": f"/triggers/{shown['id']}", "member": "olive", "status": 200, "body": lasting})

    def delivery_statuses(self):
        return [delivery["status"] for delivery in self.members["ada"].get("/notices/deliveries")["results"]]

    def save(self, name, flow_data):
        return self.members["olive"].save(flow_data, name=name)

    def read(self, path, *members):
        """Notes that what these members get from this path is to be recorded, once everything is at rest."""
        self.to_read += [(path, member) for member in members]

    def keep_execution(self, name, execution, status, *readers):
        assert execution["status"] == status, execution
        self.names[name] = execution["id"]
        self.read(f"/flows/executions/{execution['id']}", *readers)
        self.read(f"/flows/executions/{execution['id']}/events", *readers)

    def keep_run(self, name, run, *readers):
        assert run["status"] == "completed", run
        self.names[name] = run["id"]
        self.read(f"/runs/{run['id']}", *readers)
        self.read(f"/runs/{run['id']}/eval", readers[0])
