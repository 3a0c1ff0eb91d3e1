import type { JSX } from "preact";
import type * as Api from "../../../src/contract.js";
import { change, find } from "../../api/client.js";
import type { Live } from "../../api/use-live.js";
import { path } from "../../location.js";
import { ask, RemoveButton } from "../../ui/dialog.js";
import { Field, fill, useValues, type Values, VhostField } from "../../ui/form.js";
import { Button, Card } from "../../ui/layout.js";
import { Table, vhostColumn } from "../../ui/table.js";

const RIGHTS = [
  ["Configure", "configure"],
  ["Write", "write"],
  ["Read", "read"],
] as const;

function RightsFields({ held, vhost }: { held: Api.Permission[]; vhost?: string }): JSX.Element {
  const values = useValues();
  const chosen = vhost ?? values("vhost");
  const current = held.find((permission) => permission.vhost === chosen);
  const setAll = (pattern: string) => (): void => {
    for (const [, right] of RIGHTS) fill(right, pattern);
  };
  return (
    <>
      <div key={chosen} class="fields">
        {RIGHTS.map(([label, right]) => (
          <Field key={right} label={label} name={right} initial={current?.[right] ?? ".*"} />
        ))}
      </div>
      <div class="tabs">
        <Button onClick={setAll("")}>Look only</Button>
        <Button onClick={setAll(".*")}>Everything</Button>
      </div>
      <p class="note">
        {current ? "These replace the user's permissions here." : "The user has no permissions here yet."} Each is a
        regular expression over queue and exchange names. Configure declares and deletes, Write publishes, and Read
        consumes, moves and purges. With all three empty, a user sees queues and their counts but no messages.
      </p>
    </>
  );
}

/** `held` is what the user has now. Without `vhost`, the dialog asks for one. */
export function grant(user: string, held: Api.Permission[], vhost?: string): void {
  const addressOf = (values: Values): string => path`/permissions/${vhost ?? values("vhost")}/${user}`;
  ask({
    title: `Permissions of ${user}`,
    vhost,
    verb: "Save",
    body: (
      <>
        {!vhost && <VhostField />}
        <RightsFields held={held} vhost={vhost} />
      </>
    ),
    async warn(values) {
      const current = await find<Api.Permission>(addressOf(values));
      if (!current && held.some((permission) => permission.vhost === (vhost ?? values("vhost")))) {
        return "These permissions have been revoked in the meantime. Saving grants them again.";
      }
      const changes = RIGHTS.flatMap(([label, right]) => {
        const mayWiden = current && current[right] !== ".*" && !["", current[right]].includes(values(right));
        return mayWiden ? `${label} goes from ${current[right] || "nothing"} to ${values(right)}` : [];
      });
      return changes.length > 0 && `This may let ${user} do more: ${changes.join("; ")}`;
    },
    async submit(values) {
      await change("PUT", addressOf(values), Object.fromEntries(RIGHTS.map(([, right]) => [right, values(right)])));
      return "Permissions saved.";
    },
  });
}

function actionsCell(permission: Api.Permission): JSX.Element {
  const { user, vhost } = permission;
  return (
    <>
      <Button kind="quiet" onClick={() => grant(user, [permission], vhost)}>
        Edit
      </Button>
      <RemoveButton
        verb="Revoke"
        what={`the access of ${user}`}
        vhost={vhost}
        consequence="This reaches the user's open connections too."
        path={path`/permissions/${vhost}/${user}`}
        done="Permissions revoked."
      />
    </>
  );
}

export function Permissions({ data, error }: Live<Api.Permission[]>): JSX.Element {
  return (
    <Card title="Permissions">
      <Table
        rows={data}
        error={error}
        rowKey={({ user, vhost }) => JSON.stringify([user, vhost])}
        empty="Nobody has access to a virtual host."
        columns={[
          { title: "User", cell: (permission) => permission.user },
          vhostColumn,
          ...RIGHTS.map(([title, right]) => ({ title, cell: (row: Api.Permission) => <code>{row[right]}</code> })),
          { title: "Actions", kind: "actions", cell: actionsCell },
        ]}
      />
    </Card>
  );
}
