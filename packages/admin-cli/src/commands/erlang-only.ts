const STOP = "Warren keeps no state in a server, so start and stop `warren` as you would any process.";
const CLUSTER =
  "Redis does the clustering: point each `warren` at the same Redis with --redis, and see `mqctl cluster_status`.";
const REPLICAS = "Redis places and replicates queues: manage it with `redis-cli --cluster`, then run `mqctl doctor`.";
const LOGS = "`warren` logs to its standard output, and its options are in `warren --help`.";
const RESET = "To start afresh, delete the vhosts with `mqctl delete_vhost`, or stop Redis and remove its data.";
const MEMORY = "Set Redis's `maxmemory`, or warren's --max-memory and --disk-margin, then run `mqctl doctor`.";
const RUNTIME = "There is no Erlang runtime. See `mqctl status`, `mqctl doctor` and `mqctl help`.";
const PARAMETERS =
  "Warren has no federation or shovels. See `mqctl move_messages`, `set_vhost_limits` and `set_operator_policy`.";
const FLAGS = "Warren has no feature flags or plugins: every feature is on.";

const GROUPS: readonly (readonly [advice: string, names: string])[] = [
  [STOP, "stop stop_app start_app shutdown force_boot restart_vhost suspend_listeners resume_listeners"],
  [CLUSTER, "join_cluster forget_cluster_node change_cluster_node_type rename_cluster_node update_cluster_nodes"],
  [CLUSTER, "await_online_nodes"],
  [REPLICAS, "sync_queue cancel_sync_queue list_unresponsive_queues"],
  [LOGS, "rotate_logs set_log_level"],
  [RESET, "reset force_reset"],
  [MEMORY, "set_vm_memory_high_watermark set_disk_free_limit"],
  [RUNTIME, "eval eval_file exec force_gc environment report hipe_compile encode decode list_ciphers list_hashes"],
  [PARAMETERS, "set_parameter clear_parameter list_parameters"],
  [FLAGS, "enable_feature_flag list_feature_flags list_deprecated_features"],
];

/** rabbitmqctl's commands that have no counterpart, each with what to do instead. */
export const ERLANG_ONLY: ReadonlyMap<string, string> = new Map(
  GROUPS.flatMap(([advice, names]) => names.split(" ").map((name) => [name, advice] as const)),
);
