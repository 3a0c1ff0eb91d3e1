import type { JSX } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { request } from "../api/client.js";
import { signOutReason, token } from "../store.js";
import { Field, useSubmission } from "../ui/form.js";
import { Problem } from "../ui/notices.js";

export function Login(): JSX.Element {
  const { onSubmit, busy, error } = useSubmission(async (values) => {
    signOutReason.set(undefined);
    const credentials = { username: values("username"), password: values("password") };
    token.set((await request<{ token: string }>("POST", "/login", credentials)).token);
  });
  useLayoutEffect(() => {
    document.title = "Sign in · Warren";
    document.querySelector("input")?.focus();
  }, []);
  return (
    <form class="card login" method="post" onSubmit={onSubmit}>
      <h1 class="brand">
        <img src="logo.svg" alt="" /> Warren
      </h1>
      <Field label="Username" name="username" autocomplete="username" required />
      <Field label="Password" name="password" type="password" autocomplete="current-password" required />
      <Problem error={error ?? signOutReason.get()} />
      <button type="submit" class="primary" aria-busy={busy}>
        Sign in
      </button>
    </form>
  );
}
