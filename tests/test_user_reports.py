"""Faults that users reported in similar products, by project and report, and the tests that rule them out here."""

import ast

import pytest

CONTRACT, CABLE = "envs/test_contract.py::test_", "envs/test_cable.py::test_"
VERIFY, REPLAY = "packs/test_verify.py::test_", "replay/test_data.py::test_"
IDENTIFY, JOINTS = "identification/test_identify.py::test_", "recordings/test_joints.py::test_"
REPORTS = {
    "dm_control 64": [CONTRACT + "a_snapshot_goes_on_bit_for_bit_in_another_process"],
    "Gymnasium-Robotics 208": [CONTRACT + "a_seed_gives_the_same_episodes_whatever_came_before"],
    "Gymnasium 779": [CONTRACT + "a_copy_goes_on_identically_and_independently"],
    "Gymnasium 1690": [CABLE + "the_observation_is_of_the_state_just_reached"],
    "mujoco_playground 305": [CONTRACT + "a_batch_resets_as_gymnasiums_own_vector_environment_does"],
    "mjlab 588": [CONTRACT + "a_world_is_the_same_in_any_batch"],
    "stable-baselines 865": [CONTRACT + "works_with_stable_baselines3_as_it_is"],
    "stable-baselines 6": [CONTRACT + "actions_of_any_number_type_and_size_are_limited"],
    "Gymnasium 726": [CONTRACT + "renders_a_changing_picture_with_no_display"],
    "mujoco_playground 240": [CONTRACT + "a_world_that_diverges_ends_alone_and_shows_no_nan"],
    "mujoco 973": [
        CABLE + "a_cable_that_cannot_be_simulated_is_refused_with_a_remedy",
        CABLE + "extreme_cables_that_are_accepted_agree_with_the_reference",
    ],
    "mujoco 775": [VERIFY + "other_library_versions_are_named_beside_whether_the_result_holds"],
    "mujoco 2644": [
        CONTRACT + "each_world_can_have_its_own_model",
        CABLE + "a_stiffness_given_at_reset_matches_a_config_with_it",
    ],
    "mujoco 375": [
        "identification/test_export.py::test_the_panda_gives_the_formula_both_ways",
        IDENTIFY + "the_exported_model_predicts_unseen_motion_within_the_noise",
    ],
    "mujoco 3284": [
        IDENTIFY + "the_report_names_a_joint_that_never_moves",
        IDENTIFY + "the_report_names_a_coefficient_that_sits_on_its_bound",
        "identification/test_report.py::test_the_page_shows_the_findings",
    ],
    "projectaria_tools 7": [
        IDENTIFY + "a_csv_in_another_order_gives_the_npzs_result",
        JOINTS + "units_and_clocks",
        JOINTS + "impossible_positions_name_the_cause",
        "recordings/test_hand_readers.py::test_every_form_gives_the_same_landmarks_and_a_clock_outranks_fps",
    ],
    "stable-baselines3 1122": [
        VERIFY + "no_pickle_is_read",
        VERIFY + "no_code_from_a_pack_runs",
        "rl/test_freeze_policy.py::test_a_signed_pack_loads_and_verifies_with_neither_torch_nor_pickle",
    ],
    "drake 21056": [
        REPLAY + "ten_episodes_take_under_two_megabytes",
        REPLAY + "a_huge_run_stays_under_five_megabytes_and_keeps_its_failures",
        "replay/test_browser.py::test_ten_thousand_episodes_come_a_page_at_a_time",
    ],
    "warp 1194": [
        "cli/test_process.py::test_on_a_cold_kernel_cache_stdout_holds_only_the_object",
        "mcp/test_server.py::test_stdout_holds_only_the_protocol_while_kernels_compile",
    ],
    "python-sdk 144": [
        "mcp/test_tuning.py::test_a_long_call_reports_progress_and_stops_when_cancelled_while_others_go_on"
    ],
}


@pytest.mark.parametrize("report", REPORTS)
def test_a_reports_tests_exist(report, root):
    for test in REPORTS[report]:
        file, name = test.split("::")
        module = ast.parse((root / "tests" / file).read_bytes())
        assert name in [node.name for node in module.body if isinstance(node, ast.FunctionDef)]
