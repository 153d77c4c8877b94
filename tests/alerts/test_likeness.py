"""Alerts in the shapes that monitoring tools post. The pairs are model-labelled."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slack_listener.alerts import likeness
from slack_listener.slack import payloads
from tests.support.strategies import MARKUP


def alertmanager(state="FIRING:1", name="KubePodCrashLooping", app="checkout", pods=("x2k4q",)):
    text = "\n".join(
        f"*Alert:* Crash looping. - `warning`\n*Description:* Pod shop/{app}-7c9d8f6b5-{pod} "
        f"is restarting {number + 1}.05 times / 10 minutes.\n • *container:* `{app}`"
        for number, pod in enumerate(pods)
    )
    link = "http://alertmanager.example.com:9093/#/alerts?receiver=slack"
    title = f"[{state}] {name} shop (prod kube-state-metrics)"
    return {"attachments": [{"title": title, "title_link": link, "text": text, "color": "danger"}]}


def datadog(state="Triggered", what="CPU usage is high", host="i-0a1b2c3d4e5f60718", value="93.4"):
    event = str(sum(map(ord, host + value)) ** 5)
    attachment = {
        "title": f"{state}: [P2] {what} on host:{host}",
        "title_link": f"https://app.datadoghq.com/monitors/2211?event_id={event}&group={host}",
        "text": f"{what}. <!subteam^S0ONCALL|@oncall>\n`avg(last_5m)` was *{value}* &gt; 90",
        "image_url": f"https://p.datadoghq.com/snapshot/view/org_35/2026-10-01/{event}ab3f.png",
        "fields": [{"title": "Tags", "value": f"env:prod, host:{host}"}],
    }
    return {"attachments": [attachment]}


def sentry(error="KeyError", detail="'cart_id'", project="checkout", state="New", seen="Just now"):
    def context(text):
        return {"type": "context", "elements": [{"type": "mrkdwn", "text": text}]}

    link = f"https://acme.sentry.io/issues/512{len(seen)}/?referrer=slack&amp;uuid={len(state)}f"
    buttons = [{"type": "button", "text": {"type": "plain_text", "text": "Resolve"}}]
    return {
        "text": f"[{project}] {error}: {detail}",
        "blocks": [
            {
                "type": "section",
                "text": {"type": "mrkdwn", "text": f":red_circle: <{link}|*{error}*>"},
            },
            {"type": "section", "text": {"type": "mrkdwn", "text": f"```{detail}```"}},
            context(f"Events: *{len(seen)}*   State: *{state}*   First Seen: *{seen}*"),
            {"type": "actions", "elements": buttons},
            context(f"Project: {project}    Alert: Errors    Short ID: {project.upper()}-3F"),
        ],
    }


def pagerduty(state="Triggered", title="Disk full on db-3", service="Orders", key="Q2KURS8RXYZ123"):
    link = f"https://acme.pagerduty.com/incidents/{key}?utm_source=slack"
    fields = [{"title": "Service", "value": service}, {"title": "Urgency", "value": "↑ High"}]
    text = f"*{state} <{link}|#{len(title) * 97}>:* {title}"
    return {"attachments": [{"text": text, "fields": fields}]}


def cloudwatch(state="ALARM", alarm="orders-api-5xx", at="Tue, 03 Mar 2026 09:14:02 UTC"):
    title = f"CloudWatch Alarm | {alarm} | eu-west-1 | Account: 123456789012"
    text = f"Threshold Crossed: 1 datapoint [41.0 ({at})] was greater than the threshold (10.0)."
    fields = [{"title": "Alarm State", "value": state}]
    return {"attachments": [{"title": title, "text": text, "fields": fields}]}


def line(text):
    return {"text": text}


def message(shape, **fields):
    return payloads.parse("C1", {"ts": "1.000000", "bot_id": "B1", **shape, **fields})


def fingerprint(shape, **fields):
    return likeness.fingerprint(message(shape, **fields))


SAME = [
    (alertmanager(), alertmanager(pods=["bvzwt"])),
    (alertmanager(), alertmanager("FIRING:3", pods=["x2k4q", "9fj7m", "lq5zz"])),
    (alertmanager(), alertmanager("RESOLVED")),
    (datadog(), datadog(host="i-0fedcba9876543210", value="100")),
    (datadog(), datadog("Re-Triggered")),
    (datadog(), datadog("Recovered", value="12.5")),
    (datadog("Warn", host="web-7"), datadog(host="web-12")),
    (datadog(host="ip-10-0-3-17.ec2.internal"), datadog(host="ip-10-2-114-5.ec2.internal")),
    (sentry(), sentry(state="Ongoing", seen="12 minutes ago")),
    (sentry(seen="1 hour ago"), sentry(state="Regressed", seen="2026-03-01")),
    (sentry(detail="order 8841 not found"), sentry(detail="order 17 not found")),
    (pagerduty(), pagerduty(title="Disk full on db-11", key="Q0ZT4M1WQ9B7AA")),
    (pagerduty(), pagerduty(key="Q3HXKLWPRTBNVE")),
    (pagerduty(), pagerduty("Acknowledged")),
    (cloudwatch(), cloudwatch(at="Wed, 01 Apr 2026 00:00:59 UTC")),
    (cloudwatch(), cloudwatch("OK")),
    (line("p99 latency of search is 950ms"), line("p99 latency of search is 1.2s")),
    (line("Queue emails has 1,204 jobs waiting"), line("Queue emails has 98 jobs waiting")),
    (line("Heap at 900 MB on worker-2"), line("Heap at 1.1 GiB on worker-14")),
    (line(":fire: Build 8c1f2ab failed on main"), line(":fire: Build 0d94e77 failed on main")),
    (
        line("Charge ch_3MmlLrLkdIwHu7ix0snN0B15 failed"),
        line("Charge ch_1NirD82eZvKYlo2CIvbtLWuY failed"),
    ),
    (
        line("Job 3f2b8c1e-aaaa-4bcd-9e0f-1234567890ab timed out at 2026-03-03T09:14:02Z"),
        line("Job cafebabe-0123-4abc-beef-abcdefabcdef timed out at 2026-03-04T11:00:40Z"),
    ),
    (
        line("Too many logins from 2001:db8::8a2e:370:7334"),
        line("Too many logins from 2001:db8::ff00:42:8329"),
    ),
    (
        line("Monitor is DOWN: shop ( https://shop.example.com )"),
        line("Monitor is UP: shop ( https://shop.example.com )"),
    ),
    (line("🔴 Problem: High load on app01"), line("✅ Resolved: High load on app02")),
    (line("订单服务 错误率 12%"), line("订单服务 错误率 31%")),
    (line("Cannot reach db1:5432"), line("Cannot reach db2:5432")),
    (line("read tcp 10.0.0.4:51234: reset"), line("read tcp 10.0.0.9:40022: reset")),
    (line("Bad login from 10.0.0.4 port 51234"), line("Bad login from 10.0.0.9 port 40022")),
    (line("[FIRING:12] Disk is full"), line("[FIRING:31] Disk is full")),
    (line("Slow at 03/Mar/2026:09:14:02"), line("Slow at 03/Mar/2026:11:40:59")),
    (line("Slow since 2026-03-03T09:14"), line("Slow since 2026-03-03T11:40")),
    (line("Disk: OK -&gt; ALARM"), line("Disk: ALARM -&gt; OK")),
    (line("api: OK\ndb: WARNING"), line("api: OK\ndb: CRITICAL")),
]

DIFFERENT = [
    (alertmanager(), alertmanager(app="payments")),
    (alertmanager(), alertmanager(name="KubePodNotReady")),
    (alertmanager(name="Http5xxRate"), alertmanager(name="Http4xxRate")),
    (alertmanager(app="s3-sync"), alertmanager(app="ec2-sync")),
    (datadog(), datadog(what="Memory usage is high")),
    (datadog(host="web-1"), datadog(host="db-1")),
    (datadog(host="prod-mysql"), datadog(host="prod-pgsql")),
    (datadog(host="edge-https"), datadog(host="edge-smtps")),
    (datadog(host="api2-prod1"), datadog(host="web2-prod1")),
    (datadog(host="use1prddb01"), datadog(host="use1prdweb01")),
    (sentry(), sentry(error="ValueError")),
    (sentry(), sentry(detail="'user_id'")),
    (sentry(), sentry(project="billing")),
    (sentry(detail="[Errno 28]"), sentry(detail="[Errno 13]")),
    (sentry(detail="failed with status code 401"), sentry(detail="failed with status code 503")),
    (sentry(detail="ORA-00060"), sentry(detail="ORA-01017")),
    (sentry(detail="connection closed"), sentry(detail="connection refused")),
    (pagerduty(), pagerduty(service="Billing")),
    (pagerduty(), pagerduty(title="Replication lag on db-3")),
    (cloudwatch(), cloudwatch(alarm="orders-api-4xx")),
    (cloudwatch(), cloudwatch(alarm="orders-dlq-depth")),
    (line("Nightly backup succeeded"), line("Nightly backup failed")),
    (line("Worker ended with exit code 137"), line("Worker ended with exit code 1")),
    (line("CVE-2026-1234 found in api"), line("CVE-2026-9876 found in api")),
    (
        line("<https://shop.example.com|Site> is down"),
        line("<https://docs.example.com|Site> is down"),
    ),
    (line("GET /orders/17 is slow"), line("GET /users/17 is slow")),
    (line("new-checkout is failing"), line("checkout is failing")),
    (line("upstream responded with 401"), line("upstream responded with 503")),
    (line("error TS2345 in build of web"), line("error TS7006 in build of web")),
    (line("Killed by signal 9"), line("Killed by signal 11")),
    (line("facade1 is unreachable"), line("decade1 is unreachable")),
    (line("Errors in team/payments2api"), line("Errors in team/checkout2api")),
    (line("Disk full on dc1web2node03"), line("Disk full on dc1db2node03")),
    (line("Errors in eu-west-1"), line("Errors in us-west-1")),
    (line("订单服务 错误率 12%"), line("支付服务 错误率 12%")),
    (line("订单服务1号机2分区3错误"), line("支付服务1号机2分区3错误")),
    (line("Cannot reach db1:5432"), line("Cannot reach db1:6379")),
    (line("dial tcp 10.0.0.5:5432: refused"), line("dial tcp 10.0.0.5:6379: refused")),
    (line("dial tcp [2001:db8::5]:5432: refused"), line("dial tcp [2001:db8::5]:6379: refused")),
    (line("<http://localhost:8080/health> fails"), line("<http://localhost:9090/health> fails")),
    (line("Probe of instance:web-1:443 fails"), line("Probe of instance:web-1:22 fails")),
    (line("Nothing listens on port 443"), line("Nothing listens on port 22")),
    (line("443/tcp is closed"), line("22/tcp is closed")),
    (line("api: OK\ndb: CRITICAL"), line("api: CRITICAL\ndb: OK")),
    (line("🟢 api\n🔴 db\n🟢 queue"), line("🟢 api\n🟢 db\n🔴 queue")),
]


@pytest.mark.parametrize(("first", "second"), SAME)
def test_alerts_that_differ_in_numbers_ids_or_status_are_the_same(first, second):
    assert fingerprint(first) == fingerprint(second) != ""


@pytest.mark.parametrize(("first", "second"), DIFFERENT)
def test_another_service_or_error_is_another_alert(first, second):
    assert fingerprint(first) != fingerprint(second)


def test_another_bots_alert_is_another_alert():
    senders = [{}, {"bot_id": "B2"}, {"username": "staging"}]
    assert len({fingerprint(datadog(), **each) for each in senders}) == 3


@pytest.mark.parametrize("text", ["", "42", ":fire: FIRING", "x" * (likeness.LONGEST + 1)], ids=len)
def test_alert_with_no_words_or_too_many_is_like_no_other(text):
    assert fingerprint(line(text)) == ""


@pytest.mark.parametrize(
    ("shape", "is_over"),
    [
        (alertmanager("RESOLVED"), True),
        (datadog("Recovered"), True),
        (cloudwatch("OK"), True),
        (line("Monitor is UP: shop"), True),
        (line(":white_check_mark: Deploy 12 of shop"), True),
        (line("🟢 shop"), True),
        (line("Disk went from CRITICAL to OK"), True),
        (line("State Change: ALARM -&gt; OK"), True),
        (line(":rotating_light: Resolved: High load"), True),
        (line("api: OK\ndb: CRITICAL"), False),
        (line(":x: Deploy 13 of shop"), False),
        (line("Disk went from OK to CRITICAL"), False),
        (line("State Change: OK -&gt; ALARM"), False),
        (line("Previous state: OK\nState: ALARM"), False),
        (alertmanager(), False),
        (cloudwatch(), False),
        (sentry(detail="connection closed"), False),
        (line("Latency is up on search"), False),
    ],
)
def test_recovery_is_told_from_trouble(shape, is_over):
    assert likeness.is_recovery(message(shape)) == is_over


@settings(derandomize=True, deadline=None)
@given(MARKUP, st.integers(0), st.integers(0))
def test_a_count_never_makes_another_alert(noise, first, second):
    assert fingerprint(line(f"lag {first}\n{noise}")) == fingerprint(line(f"lag {second}\n{noise}"))
