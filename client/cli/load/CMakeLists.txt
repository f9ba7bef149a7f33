tensord_library(client_cli absl::any_invocable rt)
# Only what runs for each request repays the optimiser's time.
set_source_files_properties(
  command.cc flags.cc html_report.cc json_report.cc mix_file.cc report.cc shared_region.cc
  workload.cc
  PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(driver.cc judge.cc line.cc tally.cc
  PROPERTIES COMPILE_OPTIONS -O1)
