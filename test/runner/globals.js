// Stands in for `@jest/globals`, which refuses to load outside Jest's sandbox.
import { ModuleMocker } from 'jest-mock';

export let afterAll, afterEach, beforeAll, beforeEach, describe, expect, test, jest;

/** Points the exports at the test file that is about to load. */
export function useGlobals(globals) {
  ({ afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } = globals);
  jest = new ModuleMocker(globalThis);
}
