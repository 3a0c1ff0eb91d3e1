import type { JSX } from "preact";
import type * as Api from "../../../src/contract.js";
import { create, replace, request } from "../../api/client.js";
import { useLive } from "../../api/use-live.js";
import { path } from "../../location.js";
import { useSession } from "../../session.js";
import { ask, RemoveButton } from "../../ui/dialog.js";
import { Field, nameIn } from "../../ui/form.js";
import { Badge, Button, PageHeader } from "../../ui/layout.js";
import { LiveCount } from "../../ui/live-count.js";
import { PagedTable } from "../../ui/paged-table.js";
import { grant, Permissions } from "./permissions.js";
import { Vhosts } from "./vhosts.js";

const TAGS = new Map([
  ["management", "signs in here, and does what the permissions allow"],
  ["monitoring", "also sees all connections, totals and Redis"],
  ["policymaker", "signs in, and sets policies and schedules"],
  ["administrator", "does everything, users included"],
]);

async function warnOfLockout(self: string): Promise<string> {
  const users = await request<Api.Identity[]>("GET", "/users");
  return users.some(({ name, tags }) => name !== self && tags.includes("administrator"))
    ? "This is you. Only another administrator or mqctl can undo it."
    : "You are the only administrator. After this, users can be managed only with mqctl.";
}

function TagsField({ initial = [] }: { initial?: readonly string[] }): JSX.Element {
  return (
    <fieldset>
      <legend>Tags</legend>
      {[...new Set([...TAGS.keys(), ...initial])].map((tag) => (
        <label key={tag}>
          <input type="checkbox" name="tags" value={tag} defaultChecked={initial.includes(tag)} /> {tag}{" "}
          <span class="note">{TAGS.get(tag)}</span>
        </label>
      ))}
    </fieldset>
  );
}

function editUser(self: string, user?: Api.Identity): void {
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
        <TagsField initial={user?.tags} />
      </>
    ),
    async warn(values) {
      const isAdministrator = values("tags").split(",").includes("administrator");
      if (!isAdministrator) return user?.name === self && warnOfLockout(self);
      return (
        !user?.tags.includes("administrator") &&
        "An administrator can change every user, and so reach every virtual host."
      );
    },
    async submit(values) {
      const body = { password: values("password") || undefined, tags: values("tags") };
      await (user ? replace : create)(path`/users/${user?.name ?? nameIn(values)}`, body);
      return "User saved.";
    },
  });
}

export function Users(): JSX.Element {
  const { user: self } = useSession();
  const permissions = useLive<Api.Permission[]>("/permissions", { everyMs: 10_000 });
  const heldBy = (name: string): Api.Permission[] => permissions.data?.filter(({ user }) => user === name) ?? [];
  const actionsCell = (user: Api.Identity): JSX.Element => (
    <>
      <Button kind="quiet" disabled={!permissions.data} onClick={() => grant(user.name, heldBy(user.name))}>
        Grant
      </Button>
      <Button kind="quiet" onClick={() => editUser(self, user)}>
        Edit
      </Button>
      <RemoveButton
        verb="Delete"
        what={`user ${user.name}`}
        consequence={
          <>
            This closes <LiveCount of={path`/connections/username/${user.name}`} noun="connection" />.
          </>
        }
        warn={async () => user.name === self && warnOfLockout(self)}
        path={path`/users/${user.name}`}
        done="User deleted."
      />
    </>
  );
  return (
    <>
      <PageHeader title="Users">
        <Button kind="primary" onClick={() => editUser(self)}>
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
      <Permissions {...permissions} />
      <Vhosts />
    </>
  );
}
