# The last 24 h of every node that runs `trainmon top --metrics-port`. Each `expr` is a query too.
groups:
  - name: trainmon-gpu-hours
    interval: 1m
    rules:
      - record: kind:trainmon_lost_gpu_hours:1d
        expr: sum by (kind) (increase(trainmon_top_lost_gpu_seconds_total[1d])) / 3600
      - record: user:trainmon_lost_gpu_hours:1d
        expr: sum by (user) (increase(trainmon_top_lost_gpu_seconds_total[1d])) / 3600
      - record: user:trainmon_held_gpu_hours:1d
        expr: sum by (user) (increase(trainmon_top_gpu_seconds_total[1d])) / 3600
