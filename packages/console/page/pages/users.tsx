import type { JSX } from "preact";
import type * as Api from "../../src/contract.js";
import { change, create, replace } from "../api/client.js";
import { useLive } from "../api/use-live.js";
import { path } from "../location.js";
import { useSession } from "../session.js";
import { ask, RemoveButton } from "../ui/dialog.js";
import { Field } from "../ui/form.js";
import { Badge, Button, Card, PageHeader } from "../ui/layout.js";
import { PagedTable } from "../ui/paged-table.js";
import { Table, vhostColumn } from "../ui/table.js";

const RIGHTS = [
  ["Configure", "configure"],
  ["Write", "write"],
  ["Read", "read"],
] as const;

function editUser(user?: Api.Identity): void {
  ask({
    title: user ? `User ${user.name}` : "New user",
    verb: "Save",
    body: (
      <>
        {!user && <Field label="Name" name="name" required />}
        <Field
          label="Password"
          name="password"
          type="password"
          autocomplete="new-password"
          required={!user}
          hint={user && "Leave empty to keep it"}
        />
        <Field
          label="Tags"
          name="tags"
          initial={user?.tags.join(", ")}
          hint="management, monitoring, policymaker, administrator"
        />
      </>
    ),
    async submit(values) {
      const body = { password: values("password") || undefined, tags: values("tags") };
      await (user ? replace : create)(path`/users/${user?.name ?? values("name")}`, body);
      return "User saved.";
    },
  });
}

function grant(user: string, vhosts: string[], current?: Api.Permission): void {
  ask({
    title: `Permissions of ${user}`,
    verb: "Save",
    body: (
      <>
        <Field label="Virtual host" name="vhost" options={vhosts} />
        <div class="fields">
          {RIGHTS.map(([label, right]) => (
            <Field key={right} label={label} name={right} initial={current?.[right] ?? ".*"} />
          ))}
        </div>
        <p class="note">Each is a regular expression over queue and exchange names. An empty one allows nothing.</p>
      </>
    ),
    async submit(values) {
      const patterns = Object.fromEntries(RIGHTS.map(([, right]) => [right, values(right)]));
      await change("PUT", path`/permissions/${values("vhost")}/${user}`, patterns);
      return "Permissions saved.";
    },
  });
}

function addVhost(): void {
  ask({
    title: "New virtual host",
    verb: "Add",
    body: <Field label="Name" name="name" required />,
    async submit(values) {
      await change("PUT", path`/vhosts/${values("name")}`);
      return "Virtual host added.";
    },
  });
}

export function Users(): JSX.Element {
  const { vhosts } = useSession();
  const actionsCell = (user: Api.Identity): JSX.Element => (
    <>
      <Button kind="quiet" onClick={() => grant(user.name, vhosts)}>
        Grant
      </Button>
      <Button kind="quiet" onClick={() => editUser(user)}>
        Edit
      </Button>
      <RemoveButton
        verb="Delete"
        what={`user ${user.name}`}
        consequence="The user's connections are closed."
        path={path`/users/${user.name}`}
        done="User deleted."
      />
    </>
  );
  return (
    <>
      <PageHeader title="Users">
        <Button onClick={addVhost}>New virtual host</Button>
        <Button kind="primary" onClick={() => editUser()}>
          New user
        </Button>
      </PageHeader>
      <PagedTable<Api.Identity>
        source="/users"
        noun="users"
        rowKey={(user) => user.name}
        empty="No users."
        columns={[
          { title: "Name", sort: "name", cell: (user) => user.name },
          { title: "Tags", cell: (user) => user.tags.map((tag) => <Badge key={tag}>{tag}</Badge>) },
          { title: "Actions", kind: "actions", cell: actionsCell },
        ]}
      />
      <Permissions />
    </>
  );
}

function Permissions(): JSX.Element {
  const { data } = useLive<Api.Permission[]>("/permissions", { everyMs: 10_000 });
  const actionsCell = (permission: Api.Permission): JSX.Element => (
    <>
      <Button kind="quiet" onClick={() => grant(permission.user, [permission.vhost], permission)}>
        Edit
      </Button>
      <RemoveButton
        verb="Revoke"
        what={`the access of ${permission.user} to ${permission.vhost}`}
        consequence="This reaches the user's open connections too."
        path={path`/permissions/${permission.vhost}/${permission.user}`}
        done="Permissions revoked."
      />
    </>
  );
  return (
    <Card title="Permissions">
      <Table
        rows={data}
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
