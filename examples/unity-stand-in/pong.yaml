# sparring-learn pong.yaml --env bin/Pong --run-id pong
behaviors:
  Pong:
    trainer_type: ppo
    hyperparameters:
      batch_size: 128
      buffer_size: 2048
      learning_rate: 1e-3
      learning_rate_schedule: constant
    network_settings:
      normalize: true
      hidden_units: 64
    max_steps: 300000
    summary_freq: 20000
    self_play:
      save_steps: 20000
      swap_steps: 5000
