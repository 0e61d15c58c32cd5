// Stands in for `@jest/globals`. It only lists the tests, so that the runner can pick and order them.
import { bind } from 'jest-each';

export { expect } from 'expect';

export const tests = [];
let scopes = [];

export function describe(title, body) {
  const outer = scopes;
  scopes = [...outer, { title, before: [], after: [] }];
  body();
  scopes = outer;
}

export function test(title, body) {
  const around = scopes;
  const run = async () => {
    for (const hook of around.flatMap(({ before }) => before)) await hook();
    await body();
    for (const hook of around.toReversed().flatMap(({ after }) => after)) await hook();
  };
  tests.push({ name: [...around.map((each) => each.title), title].join(' › '), run });
}

describe.each = bind(describe, false);
test.each = bind(test, false);

export const beforeEach = (hook) => scopes.at(-1).before.push(hook);
export const afterEach = (hook) => scopes.at(-1).after.push(hook);
