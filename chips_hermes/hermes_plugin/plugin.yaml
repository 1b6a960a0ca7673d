name: chips
version: 1.0.0
description: Lets chips-hermes's turns ask questions, obey the dial, be steered and report their cost.
provides_tools:
  - chips_ask
  - agent_run
  - agent_resume
  - room_search
  - process_list
  - process_logs
  - process_ping
  - process_start
  - process_stop
  - process_wait_ready
  - workflow_design_load
  - workflow_design_validate
  - workflow_design_save
  - workflow_design_run
  - workflow_status
