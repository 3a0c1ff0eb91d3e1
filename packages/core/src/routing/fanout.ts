import { BindingGroup, type Matcher, type Route } from "./matcher.js";

export class FanoutMatcher extends BindingGroup implements Matcher {
  readonly readsExtraKeys = false;

  match(): Route {
    return this.route;
  }
}
