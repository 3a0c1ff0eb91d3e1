# Every server reports the whole installation, so each rule takes the highest of them.
groups:
  - name: warren
    rules:
      - alert: WarrenQueueLagging
        expr: >
          max by (job, vhost, queue) (
            warren_queue_oldest_message_age_seconds > 300
            and rabbitmq_queue_messages_ready > 0
            and rabbitmq_queue_consumers > 0
            unless warren_queue_paused == 1
          )
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Queue {{ $labels.queue }} in {{ $labels.vhost }} is {{ $value | humanizeDuration }} behind"
          description: Add consumers, or raise their concurrency.

      # A queue that nobody ever consumes, such as one of dead letters, is left alone.
      - alert: WarrenQueueWithoutConsumers
        expr: >
          max by (job, vhost, queue) (
            rabbitmq_queue_messages_ready > 0
            and rabbitmq_queue_consumers == 0
            and increase(warren_queue_messages_delivered_total[1h]) > 0
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Queue {{ $labels.queue }} in {{ $labels.vhost }} has {{ $value }} ready messages and no consumer"
          description: Check that its workers are running.

      - alert: WarrenDeadLetters
        expr: max by (job, vhost, queue) (increase(warren_queue_messages_dead_lettered_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Queue {{ $labels.queue }} in {{ $labels.vhost }} is dead-lettering messages"
          description: Read them with mqctl peek_messages, and send them back with mqctl replay_dead_letters.

      - alert: WarrenPublishersBlocked
        expr: >
          max by (job) (rabbitmq_alarms_memory_used_watermark + rabbitmq_alarms_free_disk_space_watermark) > 0
          and on (job) warren_build_info
        labels: { severity: critical }
        annotations:
          summary: Redis is short of memory or disk, and publishers are blocked
          description: Drain or purge the longest queues, or add room. mqctl doctor says which is short.

      - alert: WarrenAlarm
        expr: max by (job, type) (warren_alarm) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.type }} alarm is raised"
          description: mqctl doctor names the cause and the remedy.

      - alert: WarrenDown
        expr: max by (job) (up{job=~"warren.*"}) == 0 or max by (job, node) (warren_redis_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ with $labels.node }}Redis at {{ . }} does not answer{{ else }}No server answers{{ end }}"
          description: Run mqctl status.

      - alert: WarrenMemoryFilling
        expr: max by (job, node) (warren_redis_memory_used_bytes / (warren_redis_memory_limit_bytes > 0)) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Redis at {{ $labels.node }} is at {{ $value | humanizePercentage }} of the memory that blocks publishers"
          description: Drain the longest queues, or raise the limit.

      - alert: WarrenDiskFilling
        expr: >
          min by (job) (predict_linear(rabbitmq_disk_space_available_bytes[1h], 4 * 3600) < rabbitmq_disk_space_available_limit_bytes)
          and on (job) warren_build_info
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The embedded Redis's disk will block publishers within four hours
          description: Free some of it, or drain the longest queues.
