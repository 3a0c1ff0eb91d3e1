import type { JSX } from "preact";
import type * as Api from "../../../src/contract.js";
import { create, inVhost, replace } from "../../api/client.js";
import { pairs } from "../../format.js";
import { path } from "../../location.js";
import { useSession } from "../../session.js";
import { ask, RemoveButton } from "../../ui/dialog.js";
import { Field, nameIn, parseTable, type Values, VhostField } from "../../ui/form.js";
import { Button, PageHeader } from "../../ui/layout.js";
import { PagedTable } from "../../ui/paged-table.js";
import { SettingsField } from "../../ui/settings-field.js";
import { keyInVhost, vhostColumn } from "../../ui/table.js";
import { Dependents, Matches, warnOfLosses } from "./preview.js";

const TARGETS = ["queues", "exchanges", "all", "classic_queues", "quorum_queues"];

function editPolicy(policy?: Api.Policy): void {
  const draftOf = (values: Values): Api.Policy => ({
    vhost: policy?.vhost ?? values("vhost"),
    name: policy?.name ?? nameIn(values),
    pattern: values("pattern"),
    "apply-to": values("applyTo"),
    priority: Number(values("priority")),
    definition: parseTable("Definition", values("definition")),
  });
  ask({
    title: policy ? `Policy ${policy.name}` : "New policy",
    vhost: policy?.vhost,
    verb: "Save",
    body: (
      <>
        {!policy && <Field label="Name" name="name" required />}
        {!policy && <VhostField />}
        <div class="fields">
          <Field label="Pattern" name="pattern" initial={policy?.pattern} required />
          <Field label="Applies to" name="applyTo" options={TARGETS} initial={policy?.["apply-to"]} />
          <Field label="Priority" name="priority" type="number" initial={String(policy?.priority ?? 0)} />
        </div>
        <Matches vhost={policy?.vhost} />
        <SettingsField label="Definition" name="definition" of="policy" initial={policy?.definition} />
      </>
    ),
    warn(values) {
      const { vhost, name, ...body } = draftOf(values);
      return warnOfLosses(vhost, name, body);
    },
    async submit(values) {
      const { vhost, name, ...body } = draftOf(values);
      await (policy ? replace : create)(path`/policies/${vhost}/${name}`, body);
      return "Policy saved.";
    },
  });
}

function actionsCell(policy: Api.Policy): JSX.Element {
  return (
    <>
      <Button kind="quiet" onClick={() => editPolicy(policy)}>
        Edit
      </Button>
      <RemoveButton
        verb="Delete"
        what={`policy ${policy.name}`}
        vhost={policy.vhost}
        consequence={
          <>
            <p>
              What it applies to loses these settings at once: <code>{pairs(policy.definition)}</code>
            </p>
            <Dependents {...policy} />
          </>
        }
        warn={() => warnOfLosses(policy.vhost, policy.name)}
        path={path`/policies/${policy.vhost}/${policy.name}`}
        done="Policy deleted."
      />
    </>
  );
}

export function Policies(): JSX.Element {
  const { vhost, may } = useSession();
  return (
    <>
      <PageHeader title="Policies" note="Settings that apply live to every queue or exchange whose name matches">
        {may("policymaker") && (
          <Button kind="primary" onClick={() => editPolicy()}>
            New policy
          </Button>
        )}
      </PageHeader>
      <PagedTable<Api.Policy>
        source={inVhost("policies", vhost)}
        noun="policies"
        rowKey={keyInVhost}
        empty="No policies yet."
        columns={[
          { title: "Name", sort: "name", cell: (policy) => policy.name },
          !vhost && vhostColumn,
          { title: "Pattern", cell: (policy) => <code>{policy.pattern}</code> },
          { title: "Applies to", cell: (policy) => policy["apply-to"] },
          { title: "Definition", cell: (policy) => <code>{pairs(policy.definition)}</code> },
          { title: "Priority", sort: "priority", kind: "number", cell: (policy) => policy.priority },
          may("policymaker") && { title: "Actions", kind: "actions", cell: actionsCell },
        ]}
      />
    </>
  );
}
