model_list:
  - model_name: support
    litellm_params:
      model: openai/stub
      api_base: os.environ/OPENAI_BASE_URL
      max_retries: 0
router_settings:
  num_retries: 0
  disable_cooldowns: true # or one test's failure would be the next one's too
