# sparring-learn ball.yaml --env bin/Ball --run-id ball
behaviors:
  Ball:
    trainer_type: ppo
    hyperparameters:
      batch_size: 64
      buffer_size: 2048
      learning_rate: 3e-4
      beta: 1e-3
    network_settings:
      normalize: true
      hidden_units: 64
    max_steps: 150000
    time_horizon: 1000
    summary_freq: 10000
