"""The longest tests. A whole run leaves them out unless it is given `--long`, as it is in CI.

Naming a file or folder runs all of its tests. Each kind of test here has a sample that stays in.
"""

import pytest

# A file, or the start of a test's id, under tests/.
LONG = (
    # These start agent-servers of their own.
    "agent/checkout/test_mirrors.py::test_git_on_a_server",
    "agent/test_server.py::test_burst_is_spread",
    "agent/test_server.py::test_new_thread_avoids_the_busy_server",
    "agent/test_server.py::test_restart_keeps_approvals",
    "agent/test_server.py::test_two_listeners_on_two_servers",
    "tools/pull_request/test_tool.py::test_it_works_on_an_agent_server",
    # These load the SDK anew, some of them several times.
    "agent/embedded/test_agent_process.py::test_approval_is_used_once",
    "agent/embedded/test_agent_process.py::test_process_killed_mid_command",
    "agent/embedded/test_agent_process.py::test_turn_that_keeps_crashing",
    "agent/embedded/test_providers.py::test_model_is_reached_through_the_machines_proxy",
    "agent/embedded/test_sessions.py::test_process_that_ignores_a_close",
    "agent/embedded/test_sessions.py::test_turns_of_a_dead_process",
    "audit/test_on_a_server.py",
    "audit/test_turns.py::test_action_that_is_running_at_a_kill",
    "cards/test_cards.py::test_card_appears_before_the_sdk_has_loaded",
    "cli/test_backup.py::test_restore_under_a_live_tick",
    "cli/test_backup.py::test_turn_that_runs_through_a_backup",
    "cli/test_demo.py::test_own_model_is_denied",
    "cli/test_manifest.py::test_doctor_only_warns",
    "cli/test_manifest.py::test_user_groups_need_a_scope",
    "cli/test_operating.py::test_listen_stays",
    "promise/test_restore.py::test_lost_database_repeats_nothing",
    "runner/test_end_to_end.py::test_cloud_runs",
    "runner/test_end_to_end.py::test_lingering_run",
    "runner/test_end_to_end.py::test_retried_and_twin_events",
    "runner/test_end_to_end.py::test_turn_that_outlasts",
    "runner/test_run.py::test_local_profile",
    "schedules/test_declared.py::test_doctor_tries_each_one",
    "settings/test_model.py::test_table_of_settings",
    "test_skill.py::test_skill_loads_whole",
    "test_wheel.py::test_cron_line",
    "tick/test_process.py::test_sigterm_pauses",
    # These are large, or wait for a long time.
    "agent/checkout/test_changes.py::test_commits_come_out_as_a_bundle",
    "agent/checkout/test_changes.py::test_work_can_be_read_while",
    "agent/checkout/test_setup.py::test_set_up_runs_again",
    "agent/sandbox/test_ordinary_user.py",
    "agent/sandbox/test_packages.py::test_pip_installs",
    "alerts/test_folding.py::test_tick_killed_at_a_write",
    "promise/test_kill_matrix.py::test_kill_at_a_boundary",
    "promise/test_restore.py::test_copy_from_twenty_hours_ago",
    "promise/test_size.py::test_ten_thousand_requests",
    "promise/test_size.py::test_turn_makes_no_more_kv_calls",
    "promise/test_state_machine.py::test_every_interleaving",
    "sources/polling/test_parking.py::test_state_stays_small",
    "sources/test_socket_mode.py::test_events_that_a_leftover_socket_takes",
    "state/test_older_tick.py",
    "tick/test_listening.py::test_sigterm_ends_a_tick_whose_calls_all_hang",
    "tools/pull_request/test_branch.py::test_push_ends_with_a_stop",
    "tools/pull_request/test_kills.py",
    "tools/pull_request/test_whole_path.py",
)
# A test that is repeated on the runner's KV, an agent-server or PostgreSQL has such a parameter.
LONG_PARAMETERS = ("kv", "server", "runner", "postgres_runner")
SAMPLES_WITH_THOSE = (
    "agent/test_backends.py::test_follow_up_finds_the_history",
    "approvals/test_approvals.py",
    "promise/test_store_contract.py",
    "schedules/test_running.py::test_one_off_continues_its_thread",
    "state/test_kv.py",
)


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the longest tests too")


def pytest_collection_modifyitems(config, items):
    if config.getoption("long") or config.args_source is pytest.Config.ArgsSource.ARGS:
        return
    config.hook.pytest_deselected(items=[*filter(_is_long, items)])
    items[:] = [each for each in items if not _is_long(each)]


def text_parameters(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return {each for each in values if isinstance(each, str)}


def _is_long(item):
    name, parameters = item.nodeid.removeprefix("tests/"), text_parameters(item)
    if name.startswith(SAMPLES_WITH_THOSE):
        return "postgres_runner" in parameters
    return name.startswith(LONG) or not parameters.isdisjoint(LONG_PARAMETERS)
