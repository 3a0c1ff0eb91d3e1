// Where the two APIs differ on purpose. docs/rabbitmq-compatibility.md gives the reason for each group.

import type { Answer, Answers } from "./answers.js";

const anyOf = (words: string): string => `(${words.trim().split(/\s+/).join("|")})`;

const ABSENT_ROUTES = new RegExp(
  `^\\w+ \\S*${anyOf(`/memory/ets /auth\\b /config/effective /sessions /queues/quorum/ /start/ /rebalance/ /reset\\b /x/z/
    /below-node-connection-limit`)}`,
);

const OTHER_OUTCOMES: readonly RegExp[] = [
  // Warren refuses what it could not honour.
  /default_queue_type":"nope"|"not a hash"|^POST \/definitions \{\}$|lengths_age=x/,
  // Warren shows less to those without rights.
  /^GET \/(user-limits|vhost-limits\/other|consumers\/compared)\S* as /,
  /^\w+ \/(connections|channels)\/\{\S* as (outsider|maker)$/,
  // Warren is more regular.
  /^PUT \/users\/untagged |^GET \/definitions\/nope$|^GET \/queues\/compared\/nope\/bindings/,
  /^DELETE \/topic-permissions\/other\/u\/x again$/,
  // Warren answers an import with its warnings.
  /^POST \/definitions \{"users"/,
];

const fieldsNamed = (words: string): RegExp => new RegExp(`\\.${anyOf(words)}(_details)?($|[.[])`);

/** By the requests that they are absent from. */
const ABSENT_FIELDS: readonly (readonly [requests: RegExp, fields: RegExp])[] = [
  // Erlang's runtime, and RabbitMQ's storage, plugins and web page
  [/./, fieldsNamed(`garbage_collection reductions idle_since crypto_lib_version user_who_performed_action`)],
  [/^GET \/overview/, fieldsNamed(`sample_retention_policies socket_opts disk_reads disk_writes contexts\\[\\]`)],
  [
    /^GET \/nodes/,
    fieldsNamed(`auth_mechanisms applications contexts log_files db_dir config_files net_ticktime enabled_plugins\\[\\]
      mem_calculation_strategy cluster_links sockets_total fd_used proc_used context_switches (mem_used|sockets_used|disk_free)_details
      (ra|gc|io|mnesia|msg_store|queue_index|metrics_gc)_\\w+ (connection|channel|queue)_(created|closed|declared|deleted)`),
  ],
  [/^GET \/(extensions|deprecated-features)/, /^\[\]/],
  [/^GET \/feature-flags/, fieldsNamed(`require_level experiment_level callbacks`)],
  [/^GET \/whoami|quorum-critical/, fieldsNamed(`is_internal_user reason`)],
  [
    /^GET \/queues/,
    fieldsNamed(`node leader members online open_files memory storage_version internal internal_owner delivery_limit
      messages_(paged_out|persistent|ram|dlx|ready_\\w+(?<!details)|unacknowledged_ram) message_bytes(_(?!ready)\\w+)?`),
  ],
  [/^GET \S*\/channels/, fieldsNamed(`cached_segments pending_raft_commands`)],
  // What Warren does not count
  [
    /^GET \/queues/,
    fieldsNamed(`consumer_capacity consumer_utilisation publishers deliver(_no_ack)? get(_no_ack|_empty)?`),
  ],
  [/./, fieldsNamed(`incoming outgoing deliveries publishes`)],
  [/^GET \S*\/connections/, fieldsNamed(`recv_cnt send_cnt send_pend peer_cert_\\w+ ssl_\\w+`)],
  [/^GET \/vhosts(\/\w+)?($|\?)/, fieldsNamed(`recv_oct send_oct`)],
  // An export's account of where it came from
  [/^GET \/(definitions|all-configuration)/, /^\.(rabbit\w+|original_\w+|explanation|metadata|description|limits)/],
];

/** RabbitMQ prints some texts and empty tables as lists, and a parameter's value may be anything. */
const LOOSELY_TYPED = /\.(reason|effective_policy_definition|value)($|\[)/;

/** What Warren must answer, given what RabbitMQ did. A fault of RabbitMQ's own sets no example. */
export function expectedOfWarren(rabbitmq: Answers): Answers {
  const comparable = Object.entries(rabbitmq).filter(
    ([request, { outcome }]) =>
      outcome !== "500" && ![ABSENT_ROUTES, ...OTHER_OUTCOMES].some((rule) => rule.test(request)),
  );
  const trimmed = (request: string, { outcome, fields }: Answer): Answer => {
    const absent = ABSENT_FIELDS.filter(([requests]) => requests.test(request)).map(([, paths]) => paths);
    const kept = Object.entries(fields).filter(
      ([path, types]) => types !== "null" && ![LOOSELY_TYPED, ...absent].some((rule) => rule.test(path)),
    );
    return { outcome, fields: Object.fromEntries(kept) };
  };
  return Object.fromEntries(comparable.map(([request, answer]) => [request, trimmed(request, answer)]));
}

const withoutNull = (types: string | undefined): string => types?.replace(/null\|?|\|null/, "") || "nothing";

/** In words. Warren may add fields, and an error to a bare status; null counts as absent. */
export function findDifferences(expected: Answers, warren: Answers): string[] {
  return Object.entries(expected).flatMap(([request, { outcome, fields }]) => {
    const answer = warren[request];
    const isSame = outcome.includes(" ") ? answer?.outcome === outcome : answer?.outcome.startsWith(outcome);
    if (!answer || !isSame) return [`${request}: RabbitMQ answers ${outcome}, Warren ${answer?.outcome}`];
    return Object.entries(fields)
      .filter(([path, types]) => withoutNull(types) !== withoutNull(answer.fields[path]))
      .map(
        ([path, types]) =>
          `${request}: body${path} is ${types} in RabbitMQ, ${withoutNull(answer.fields[path])} in Warren`,
      );
  });
}
