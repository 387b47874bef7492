"""Faults that users reported in similar products, by project and report, and the tests that rule them out here."""

import re

REPORTS = {
    "dm_control 64": ["every_tasks_snapshot_goes_on_bit_for_bit_in_another_process"],
    "Gymnasium-Robotics 208": ["a_seed_gives_the_same_episodes_whatever_came_before"],
    "Gymnasium 779": ["a_copy_goes_on_identically_and_independently"],
    "Gymnasium 1690": ["the_observation_is_of_the_state_just_reached"],
    "mujoco_playground 305": ["a_batch_resets_as_gymnasiums_own_vector_environment_does"],
    "mjlab 588": ["a_world_is_the_same_in_any_batch"],
    "stable-baselines 865": ["works_with_stable_baselines3_as_it_is"],
    "stable-baselines 6": ["actions_of_any_number_type_and_size_are_limited"],
    "Gymnasium 726": ["renders_a_changing_picture_with_no_display"],
    "mujoco_playground 240": ["a_world_that_diverges_ends_alone_and_shows_no_nan"],
    "mujoco 973": [
        "a_cable_that_cannot_be_simulated_is_refused_with_a_remedy",
        "extreme_cables_that_are_accepted_agree_with_the_reference",
    ],
    "mujoco 775": ["other_library_versions_are_named_beside_whether_the_result_holds"],
    "mujoco 2644": [
        "each_world_can_have_its_own_model",
        "a_stiffness_given_at_reset_matches_a_config_with_it",
    ],
    "mujoco 375": [
        "the_panda_gives_the_formula_both_ways",
        "the_exported_model_predicts_unseen_motion_within_the_noise",
    ],
    "mujoco 3284": [
        "the_report_names_a_joint_that_never_moves_and_a_coefficient_on_its_bound",
        "the_page_shows_the_findings",
    ],
    "projectaria_tools 7": [
        "a_csv_in_another_order_gives_the_npzs_result",
        "units_and_clocks",
        "impossible_positions_name_the_cause",
        "every_form_gives_the_same_landmarks_and_a_clock_outranks_fps",
    ],
    "stable-baselines3 1122": [
        "no_pickle_is_read",
        "no_code_from_a_pack_runs",
        "a_signed_pack_loads_and_verifies_with_neither_torch_nor_pickle",
    ],
    "drake 21056": [
        "ten_episodes_take_under_two_megabytes",
        "a_huge_run_stays_under_five_megabytes_and_keeps_its_failures",
        "ten_thousand_episodes_come_a_page_at_a_time",
    ],
    "warp 1194": [
        "on_a_cold_kernel_cache_stdout_holds_only_the_object",
        "stdout_holds_only_the_protocol_while_kernels_compile",
    ],
    "python-sdk 144": ["a_long_call_reports_progress_and_stops_when_cancelled_while_others_go_on"],
}


def test_every_reports_tests_exist(root):
    source = "".join(path.read_text(encoding="utf-8") for path in (root / "tests").rglob("test_*.py"))
    defined = set(re.findall(r"^def test_(\w+)", source, re.MULTILINE))
    assert [(report, name) for report, names in REPORTS.items() for name in names if name not in defined] == []
