# sparring-learn maze.yaml --env bin/Maze --run-id maze
behaviors:
  Maze:
    trainer_type: dqn
    hyperparameters:
      batch_size: 64
      learning_rate: 1e-3
    reward_signals:
      extrinsic:
        gamma: 0.95
    max_steps: 60000
    summary_freq: 5000
