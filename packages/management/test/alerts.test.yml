# For `promtool test rules`. Each case has what must fire, and beside it what must not.
rule_files:
  - ../../../examples/monitoring/alerts.yml
tests:
  - interval: 1m
    input_series:
      - {
          series: 'warren_queue_oldest_message_age_seconds{job="warren",instance="a",vhost="v",queue="slow"}',
          values: 600x9,
        }
      - { series: 'rabbitmq_queue_messages_ready{job="warren",instance="a",vhost="v",queue="slow"}', values: 5x9 }
      - { series: 'rabbitmq_queue_consumers{job="warren",instance="a",vhost="v",queue="slow"}', values: 1x9 }
      - {
          series: 'warren_queue_oldest_message_age_seconds{job="warren",instance="b",vhost="v",queue="slow"}',
          values: 600x9,
        }
      - { series: 'rabbitmq_queue_messages_ready{job="warren",instance="b",vhost="v",queue="slow"}', values: 5x9 }
      - { series: 'rabbitmq_queue_consumers{job="warren",instance="b",vhost="v",queue="slow"}', values: 1x9 }
      - {
          series: 'warren_queue_oldest_message_age_seconds{job="warren",instance="a",vhost="v",queue="postponed"}',
          values: 600x9,
        }
      - { series: 'rabbitmq_queue_messages_ready{job="warren",instance="a",vhost="v",queue="postponed"}', values: 0x9 }
      - { series: 'rabbitmq_queue_consumers{job="warren",instance="a",vhost="v",queue="postponed"}', values: 1x9 }
      - {
          series: 'warren_queue_oldest_message_age_seconds{job="warren",instance="a",vhost="v",queue="paused"}',
          values: 600x9,
        }
      - { series: 'rabbitmq_queue_messages_ready{job="warren",instance="a",vhost="v",queue="paused"}', values: 5x9 }
      - { series: 'rabbitmq_queue_consumers{job="warren",instance="a",vhost="v",queue="paused"}', values: 1x9 }
      - { series: 'warren_queue_paused{job="warren",instance="a",vhost="v",queue="paused"}', values: 1x9 }
    alert_rule_test:
      - eval_time: 5m
        alertname: WarrenQueueLagging
        exp_alerts:
          - exp_labels: { job: warren, severity: warning, vhost: v, queue: slow }
            exp_annotations:
              summary: Queue slow in v is 10m 0s behind
              description: Add consumers, or raise their concurrency.
  - interval: 1m
    input_series:
      - { series: 'rabbitmq_queue_messages_ready{job="warren",instance="a",vhost="v",queue="left"}', values: 3x9 }
      - { series: 'rabbitmq_queue_consumers{job="warren",instance="a",vhost="v",queue="left"}', values: 0x9 }
      - {
          series: 'warren_queue_messages_delivered_total{job="warren",instance="a",vhost="v",queue="left"}',
          values: 0 9x9,
        }
      - { series: 'rabbitmq_queue_messages_ready{job="warren",instance="a",vhost="v",queue="dead"}', values: 3x9 }
      - { series: 'rabbitmq_queue_consumers{job="warren",instance="a",vhost="v",queue="dead"}', values: 0x9 }
      - {
          series: 'warren_queue_messages_delivered_total{job="warren",instance="a",vhost="v",queue="dead"}',
          values: 0x9,
        }
    alert_rule_test:
      - eval_time: 8m
        alertname: WarrenQueueWithoutConsumers
        exp_alerts:
          - exp_labels: { job: warren, severity: warning, vhost: v, queue: left }
            exp_annotations:
              summary: Queue left in v has 3 ready messages and no consumer
              description: Check that its workers are running.
  - interval: 1m
    input_series:
      - {
          series: 'warren_queue_messages_dead_lettered_total{job="warren",instance="a",vhost="v",queue="failing"}',
          values: 0+1x9,
        }
      - {
          series: 'warren_queue_messages_dead_lettered_total{job="warren",instance="a",vhost="v",queue="mended"}',
          values: 7x9,
        }
    alert_rule_test:
      - eval_time: 5m
        alertname: WarrenDeadLetters
        exp_alerts:
          - exp_labels: { job: warren, severity: warning, vhost: v, queue: failing }
            exp_annotations:
              summary: Queue failing in v is dead-lettering messages
              description: Read them with mqctl peek_messages, and send them back with mqctl replay_dead_letters.
  - interval: 1m
    input_series:
      - { series: 'warren_build_info{job="warren",instance="a"}', values: 1x9 }
      - { series: 'rabbitmq_alarms_memory_used_watermark{job="warren",instance="a"}', values: 0x9 }
      - { series: 'rabbitmq_alarms_free_disk_space_watermark{job="warren",instance="a"}', values: 1x9 }
      - { series: 'rabbitmq_alarms_memory_used_watermark{job="rabbitmq"}', values: 1x9 }
      - { series: 'rabbitmq_alarms_free_disk_space_watermark{job="rabbitmq"}', values: 1x9 }
    alert_rule_test:
      - eval_time: 1m
        alertname: WarrenPublishersBlocked
        exp_alerts:
          - exp_labels: { job: warren, severity: critical }
            exp_annotations:
              summary: Redis is short of memory or disk, and publishers are blocked
              description: Drain or purge the longest queues, or add room. mqctl doctor says which is short.
  - interval: 1m
    input_series:
      - { series: 'warren_alarm{job="warren",instance="a",type="replicas"}', values: 1x9 }
      - { series: 'warren_alarm{job="warren",instance="a",type="durability"}', values: 0x9 }
    alert_rule_test:
      - eval_time: 2m
        alertname: WarrenAlarm
        exp_alerts:
          - exp_labels: { job: warren, severity: critical, type: replicas }
            exp_annotations:
              summary: The replicas alarm is raised
              description: mqctl doctor names the cause and the remedy.
  - interval: 1m
    input_series:
      - { series: 'up{job="warren",instance="a"}', values: 1x9 }
      - { series: 'up{job="warren",instance="b"}', values: 0x9 }
      - { series: 'warren_redis_up{job="warren",instance="a",node="r"}', values: 0x9 }
    alert_rule_test:
      - eval_time: 2m
        alertname: WarrenDown
        exp_alerts:
          - exp_labels: { job: warren, severity: critical, node: r }
            exp_annotations:
              summary: Redis at r does not answer
              description: Run mqctl status.
  - interval: 1m
    input_series:
      - { series: 'warren_redis_memory_used_bytes{job="warren",instance="a",node="r"}', values: 90x9 }
      - { series: 'warren_redis_memory_limit_bytes{job="warren",instance="a",node="r"}', values: 100x9 }
      - { series: 'warren_redis_memory_used_bytes{job="warren",instance="a",node="unlimited"}', values: 90x9 }
      - { series: 'warren_redis_memory_limit_bytes{job="warren",instance="a",node="unlimited"}', values: 0x9 }
    alert_rule_test:
      - eval_time: 6m
        alertname: WarrenMemoryFilling
        exp_alerts:
          - exp_labels: { job: warren, severity: warning, node: r }
            exp_annotations:
              summary: Redis at r is at 90% of the memory that blocks publishers
              description: Drain the longest queues, or raise the limit.
  - interval: 1m
    input_series:
      - { series: 'warren_build_info{job="warren",instance="a"}', values: 1x30 }
      - { series: 'rabbitmq_disk_space_available_bytes{job="warren",instance="a"}', values: 1000-1x30 }
      - { series: 'rabbitmq_disk_space_available_limit_bytes{job="warren",instance="a"}', values: 800x30 }
    alert_rule_test:
      - eval_time: 20m
        alertname: WarrenDiskFilling
        exp_alerts:
          - exp_labels: { job: warren, severity: warning }
            exp_annotations:
              summary: The embedded Redis's disk will block publishers within four hours
              description: Free some of it, or drain the longest queues.
