# Classic control and LunarLander, at the step budgets of RL Baselines3 Zoo.
entries:
  # PPO takes the Zoo's hyperparameters, and adds value normalisation on all but CartPole.
  - games: [CartPole-v1, Acrobot-v1, MountainCar-v0, Pendulum-v1, LunarLander-v3]
    algos: [ppo]
    settings:
      num_layers: 2
      hidden_size: 64
      activation: tanh
      normalize: false
      normalize_values: true
      shared_critic: false
      adapt_inputs: false
      novelty: 0
      layer_norm: false
      critic_size: null
      adapt_learning_rate: false
      final_gae_lambda: null
      final_noise_correlation: null
      optimizer: adam
      adam_epsilon: 1e-5
      learning_rate: 3e-4
      final_learning_rate: null
      max_grad_norm: 0.5
      gamma: 0.99
      batch_size: 64
      epochs: 4
      clip: 0.2
      final_clip: null
      clip_each_action: false
      rollout_per_actor: 0
      value_weight: 0.5
      entropy_weight: 0
      final_entropy_weight: null
      time_horizon: null
      target_kl: null
      initial_std: 1
      noise_correlation: 0
  - games: [CartPole-v1]
    algos: [ppo]
    settings:
      steps: 100_000
      num_envs: 8
      buffer_size: 256
      batch_size: 256
      epochs: 20
      gamma: 0.98
      gae_lambda: 0.8
      learning_rate: 1e-3
      final_learning_rate: 0
      final_clip: 1e-3
      # As in the Zoo. With it, a third of the final policies let the cart drift off the track.
      normalize_values: false
  - games: [Acrobot-v1]
    algos: [ppo]
    settings:
      steps: 1_000_000
      num_envs: 16
      buffer_size: 4096
      gae_lambda: 0.94
      normalize: true
      adapt_inputs: false
  - games: [MountainCar-v0]
    algos: [ppo]
    settings:
      steps: 1_000_000
      num_envs: 16
      buffer_size: 256
      gae_lambda: 0.98
      normalize: true
      adapt_inputs: false
  - games: [Pendulum-v1]
    algos: [ppo]
    settings:
      steps: 100_000
      num_envs: 4
      epochs: 10
      gae_lambda: 0.95
      # The Zoo explores by state-dependent noise here. These do as well without it.
      buffer_size: 2048
      gamma: 0.95
      normalize: true
      adapt_inputs: false
      learning_rate: 2e-3
      final_learning_rate: 0
  - games: [LunarLander-v3]
    algos: [ppo]
    settings:
      steps: 1_000_000
      num_envs: 16
      buffer_size: 16_384
      gamma: 0.999
      gae_lambda: 0.98
      entropy_weight: 0.01

  # DQN has a smaller network and fewer updates than the Zoo's. Double Q, duelling heads, n-step
  # returns and a falling learning rate make up for that.
  - games: [CartPole-v1, Acrobot-v1, MountainCar-v0, LunarLander-v3]
    algos: [dqn]
    settings:
      num_envs: 1
      num_layers: 2
      hidden_size: 128
      activation: relu
      normalize: false
      normalize_rewards: false
      adapt_inputs: false
      novelty: 0
      optimizer: adam
      adam_epsilon: 1e-8
      learning_rate: 1e-3
      final_learning_rate: 0
      max_grad_norm: 10
      gamma: 0.99
      buffer_size: 50_000
      batch_size: 128
      warmup: 1000
      train_every: 4
      gradient_steps: 1
      target_update_every: 100
      loss: huber
      double_q: true
      dueling: true
      typical_reward: rms
      center_values: false
      advantage_learning: 0
      n_step: 3
      priority_exponent: 0
      epsilon_schedule: linear
      epsilon_start: 1
      epsilon_end: 0.1
      epsilon_steps: 12_000
      epsilon_drop: null
      epsilon_hold: 1
  - games: [CartPole-v1]
    algos: [dqn]
    settings:
      steps: 50_000
      normalize: true
      adapt_inputs: false
      loss: squared
      n_step: 5
      epsilon_end: 0.04
      epsilon_steps: 8000
  - games: [Acrobot-v1, LunarLander-v3]
    algos: [dqn]
    settings:
      steps: 100_000
  - games: [MountainCar-v0]
    algos: [dqn]
    settings:
      steps: 120_000
      normalize: true
      adapt_inputs: false
      learning_rate: 2e-3
      n_step: 4
      # A policy that holds still between rounds swings far enough to find the flag.
      train_every: 128
      gradient_steps: 32
      epsilon_end: 0.05
      epsilon_steps: 10_000

  # SAC takes the Zoo's hyperparameters.
  - games: [Pendulum-v1, LunarLanderContinuous-v3]
    algos: [sac]
    settings:
      num_envs: 1
      num_layers: 2
      hidden_size: 256
      activation: relu
      normalize: false
      adapt_inputs: false
      novelty: 0
      optimizer: adam
      adam_epsilon: 1e-8
      final_learning_rate: null
      max_grad_norm: 0
      gamma: 0.99
      buffer_size: 1_000_000
      batch_size: 256
      warmup: 100
      train_every: 1
      gradient_steps: 1
      n_step: 1
      priority_exponent: 0
      tau: 0.005
      initial_temperature: 1
      learn_temperature: true
      target_entropy: -1
      pessimism: 1
      actor_every: 1
      restart_until: 0
      critic_blocks: 0
      atoms: 0
      final_noise_correlation: null
      normalize_rewards: false
      noise_correlation: 0
  - games: [Pendulum-v1]
    algos: [sac]
    settings:
      steps: 20_000
      learning_rate: 1e-3
  - games: [LunarLanderContinuous-v3]
    algos: [sac]
    settings:
      steps: 500_000
      # The Zoo's layers are 400 and 300 wide.
      learning_rate: 7.3e-4
      final_learning_rate: 0
      tau: 0.01
      warmup: 10_000
