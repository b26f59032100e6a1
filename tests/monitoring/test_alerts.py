import subprocess
from pathlib import Path

from tests.monitoring.shipped import ROOT, alert_rules, read_yaml

CASES = sorted(Path(__file__).with_name("alerts").glob("*.yml"))


def test_the_alerts_fire_when_they_should(need):
    promtool = need("promtool", "apt-get install prometheus")
    done = subprocess.run([promtool, "test", "rules", *CASES], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_has_a_case_that_fires_and_one_that_does_not():
    tests = [test for path in CASES for test in read_yaml(path)["tests"]]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    covered = {(case["alertname"], bool(case["exp_alerts"])) for case in cases}
    assert covered == {(rule["alert"], fires) for rule in alert_rules() for fires in (True, False)}


def test_each_alert_is_documented_with_its_severity_and_duration():
    page = (ROOT / "docs/monitoring.md").read_text()
    for rule in alert_rules():
        assert f"| `{rule['alert']}` | {rule['labels']['severity']} | {rule['for']} |" in page
