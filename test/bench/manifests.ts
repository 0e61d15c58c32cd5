import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { AWS_PREFIX } from '../../shared/annotations/annotations.ts';
import { ROOT } from '../e2e/harness/berth.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import type { Figure } from './figures.ts';

const MIB = 2 ** 20;
const HEAD = 'apiVersion: v1\nkind: Service\nmetadata: {name: web}\n';

/** The heap that Node gives itself when a container limits it to 2 GB. */
const HEAP_MB = 1024;

function annotated(count: number, pair: (index: number) => string) {
  const annotations = Array.from({ length: count }, (_, index) => pair(index)).join();
  return `${HEAD.replace('}', `, annotations: {${annotations}}}`)}spec: {type: LoadBalancer, ports: [port: 80]}\n---\n`;
}

const fill = (unit: string, mib = 31.9) => unit.repeat((mib * MIB) / unit.length);

/** As `kubectl get services,configmaps` prints them. */
function clusterDump() {
  const items = Array.from({ length: 10_000 }, (_, index) => [
    { apiVersion: 'v1', kind: 'Service', ...serviceManifest(`web-${index}`) },
    { apiVersion: 'v1', kind: 'ConfigMap', data: { notes: 'x'.repeat(2000) } },
  ]);
  return { apiVersion: 'v1', items: items.flat(), kind: 'List' };
}

/** Each input with the exit code that it must give: 0 accepted, 1 Services refused, 2 not read. */
const INPUTS: [name: string, code: number, text: () => string][] = [
  [
    'a YAML List of 10,000 Services',
    0,
    () => stringify(clusterDump(), { indentSeq: false, aliasDuplicateObjects: false }),
  ],
  ['a JSON List of 10,000 Services', 0, () => JSON.stringify(clusterDump(), null, 4)],
  ['2 MB of brackets', 2, () => `${HEAD}a: ${'['.repeat(2_000_000)}`],
  ['a list of 8 MiB', 2, () => `${HEAD}a: [${fill('1,', 8)}]`],
  ['nesting, just within the limit', 2, () => `${HEAD}a: ${'['.repeat(499_000)}`],
  ['syntax errors, just within the limit', 2, () => `${HEAD}a: [${','.repeat(499_000)}]`],
  ['three strings of 8 MiB', 0, () => `${HEAD}a: "${fill('x', 7.9)}"\n---\n`.repeat(3)],
  ['a million wrong ports', 1, () => `${HEAD}spec: {ports: [${'1,'.repeat(160_000)}]}\n---\n`.repeat(6)],
  [
    '10,000 Services with 90 wrong annotations each',
    1,
    () => annotated(90, (index) => `berth/${index}: 1`).repeat(10_000),
  ],
  [
    'annotations that list 15 million items',
    1,
    () => annotated(1, () => `${AWS_PREFIX}ssl-cert: "${fill('1,', 0.24)}"`).repeat(120),
  ],
  ['32 MiB of empty Services', 2, () => fill('kind: Service\n---\n')],
  ['32 MiB of empty documents', 2, () => fill('---\n')],
  ['32 MiB of empty List items', 2, () => `kind: ServiceList\nitems:\n${fill('-\n')}`],
  ['32 MiB of carriage returns', 2, () => fill('\r')],
];

/** Runs the built command, so run `npm run build` first. */
export function manifestFigures(): Figure[] {
  const directory = mkdtempSync(join(tmpdir(), 'berth-bench-'));
  const [input, peak] = [join(directory, 'input.yaml'), join(directory, 'peak')];
  const reportPeak = `import fs from 'node:fs'; process.on('exit', () => fs.writeFileSync(${JSON.stringify(peak)}, String(process.resourceUsage().maxRSS)));`;
  const node = [`--max-old-space-size=${HEAP_MB}`, '--import', `data:text/javascript,${reportPeak}`];
  try {
    return INPUTS.map(([name, code, text]) => {
      writeFileSync(input, text());
      const began = performance.now();
      const args = [...node, join(ROOT, 'dist/cli/berth.js'), 'plan', '--offline', '-f', input];
      const { status, stderr } = spawnSync(process.execPath, args, { stdio: ['ignore', 'ignore', 'pipe'] });
      const note = `${((performance.now() - began) / 1000).toFixed(1)} s, exit ${status}`;
      assert.equal(status, code, `${name}: ${stderr.toString().slice(0, 500)}`);
      const value = Number(readFileSync(peak, 'utf8')) / 1024;
      return { name, value, unit: 'MB', atMost: 1024, note, detail: stderr.toString().trim() };
    });
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}
