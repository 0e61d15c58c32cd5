import { afterEach, describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { scopeFrom } from '../../cli/commands/flags/services.ts';
import { junit } from '../../cli/output/junit.ts';
import { statusTable, statusTree } from '../../cli/output/status.ts';
import { tree } from '../../cli/output/tree.ts';
import { printableJson } from '../../shared/core/text.ts';
import { checksOf, type PathNode, pathNode } from '../../shared/commands/checks.ts';
import type { ServiceReport } from '../../shared/commands/status/status.ts';
import { readXml } from './read-xml.ts';

const ESCAPE = '\u001b';
const STEERING = `${ESCAPE}[2J\u009b\u202e\r\u{e0001}`;
const UNSEEN = /(?!\n)[\p{Cc}\p{Cf}]/u;

const failing = (message: string, next: PathNode[] = []) =>
  pathNode('status', 'shop/web', { verdict: 'fail', message }, next);
const reportOf = (path: PathNode): ServiceReport => ({
  namespace: 'shop',
  name: 'web',
  served: false,
  checks: checksOf(path),
  advice: [],
  path,
});

describe('the JUnit report', () => {
  test('has a case for each Service and check, with the real messages', () => {
    const message = `<a href="x">&amp; &bogus; 'q' ]]> true`;
    const { testsuites, testcase, failure, skipped } = readXml(junit([reportOf(failing(message))]));
    expect(testsuites).toMatchObject([{ tests: '9', failures: '1', skipped: '8' }]);
    expect(testcase![0]).toEqual({ classname: 'shop/web', name: 'status' });
    expect(failure).toEqual([{ message }]);
    expect(skipped![0]).toEqual({ message: 'Not checked, because the status check failed.' });
  });

  test('is well formed whatever a message holds', () => {
    const unit = fc.oneof(
      fc.constantFrom(...'<>&"\';\0\uffff\ud800'.split('')),
      fc.string({ unit: 'binary', maxLength: 1 }),
    );
    fc.assert(
      fc.property(fc.string({ unit }), (message) => {
        expect(readXml(Buffer.from(junit([reportOf(failing(message))])).toString()).failure).toHaveLength(1);
      }),
    );
  });

  test('is not green when no Service could be read', () => {
    expect(readXml(junit([], 'no answer'))).toMatchObject({
      testsuites: [{ failures: '1' }],
      failure: [{ message: 'no answer' }],
    });
  });
});

describe('the tree', () => {
  const targets = (count: number) =>
    Array.from({ length: count }, (_, index) =>
      pathNode('health', `i-${index}`, { verdict: 'pass', message: 'healthy' }),
    );
  const before = { ...process.env };
  afterEach(() => void (process.env = { ...before }));

  test('folds many targets that are alike, but not the odd one', () => {
    const lines = tree(
      failing('x', [...targets(500), pathNode('health', 'i-odd', { verdict: 'warn', message: 'unhealthy' })]),
      {},
    ).split('\n');
    expect(lines.slice(-3)).toEqual(['├─ ✓ i-4: healthy', '├─ ✓ 495 more: healthy', '└─ ! i-odd: unhealthy']);
  });

  test('has colour only on a terminal, and never under NO_COLOR', () => {
    Object.assign(process.env, { TERM: 'xterm', NO_COLOR: '' });
    expect(tree(failing('x'), { isTTY: true })).toContain(`${ESCAPE}[31m✗`);
    expect(tree(failing('x'), {})).toBe('✗ shop/web: x');
    process.env.NO_COLOR = '1';
    expect(tree(failing('x'), { isTTY: true })).toBe('✗ shop/web: x');
  });

  test('wraps inside its branches on a narrow terminal', () => {
    process.env.NO_COLOR = '1';
    const lines = tree(failing('word '.repeat(12).trim(), targets(1)), { isTTY: true, columns: 40 }).split(
      '\n',
    );
    expect(lines).toEqual([
      '✗ shop/web: word word word word word',
      '│ word word word word word word word',
      '└─ ✓ i-0: healthy',
    ]);
  });
});

test('text from a cluster cannot steer the terminal, in any format', () => {
  const report = {
    ...reportOf(failing(STEERING)),
    hostname: STEERING,
    condition: STEERING,
    advice: [STEERING],
  };
  for (const text of [
    statusTable([report], {}),
    statusTree(report, {}),
    junit([report]),
    printableJson(report, 2),
  ]) {
    expect(text).not.toMatch(UNSEEN);
  }
  expect(JSON.parse(printableJson(report, 2))).toEqual(report);
});

describe('a name on the command line', () => {
  test("is in its own namespace, else in the flag's, else in the context's, else in default", () => {
    const namespaceOf = (...args: Parameters<typeof scopeFrom>) => scopeFrom(...args).names![0]!.namespace;
    expect(namespaceOf(['a/web'], {}, 'c')).toBe('a');
    expect(namespaceOf(['web'], { namespace: 'b' }, 'c')).toBe('b');
    expect(namespaceOf(['web'], {}, 'c')).toBe('c');
    expect(namespaceOf(['web'], {})).toBe('default');
  });

  test('counts once', () => {
    expect(scopeFrom(['web', 'default/web'], {}).names).toHaveLength(1);
  });

  test.each(['', 'Web', 'a/b/c', '../nodes', 'web?watch=true'])('is refused as %j', (name) => {
    expect(() => scopeFrom([name], {})).toThrow('is not the name of a Service');
  });

  test('must agree with --namespace', () => {
    expect(() => scopeFrom(['a/web'], { namespace: 'b' })).toThrow('not in the namespace b');
  });
});
