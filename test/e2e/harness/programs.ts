import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

const CURRENT = [
  'etcd',
  'kubernetes-server=1.34',
  'kubernetes-client=1.34',
  'nodejs=24',
  'moto=5.1.22',
  'flask',
  'flask-cors',
  'jsonpath-ng',
  'pyyaml',
];

/** Its controller manager still holds the AWS cloud provider. */
const LEGACY = ['kubernetes-server=1.25.3'];

/** Later providers speak CBOR to CloudWatch, and this moto does not. */
const TERRAFORM = ['opentofu=1.11', 'terraform-provider-aws=6.25'];

const PROGRAMS = {
  etcd: [CURRENT, 'etcd'],
  apiServer: [CURRENT, 'kube-apiserver'],
  controllerManager: [CURRENT, 'kube-controller-manager'],
  kubectl: [CURRENT, 'kubectl'],
  node24: [CURRENT, 'node'],
  python: [CURRENT, 'python'],
  legacyControllerManager: [LEGACY, 'kube-controller-manager'],
  tofu: [TERRAFORM, 'tofu'],
} as const;

const NO_MICROMAMBA =
  'The end-to-end tests install etcd, kube-apiserver and moto with micromamba, which is not on PATH. ' +
  'Install it (https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html) and run them again.';

/** The path of a program, which is installed from conda-forge on first use. */
export function program(name: keyof typeof PROGRAMS): string {
  const [packages, file] = PROGRAMS[name];
  return join(install(packages), 'bin', file);
}

/** The folder that holds Terraform's AWS provider. */
export function awsProviderFolder(): string {
  const only = (folder: string) => join(folder, readdirSync(folder)[0]!);
  return only(only(join(install(TERRAFORM), 'plugins/registry.terraform.io/hashicorp/aws')));
}

export function installPrograms(): void {
  for (const packages of [CURRENT, LEGACY, TERRAFORM]) install(packages);
}

function install(packages: string[]): string {
  const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache');
  const digest = createHash('sha256').update(packages.join()).digest('hex').slice(0, 10);
  const prefix = join(cache, 'berth-e2e', digest);
  const complete = join(prefix, '.complete');
  if (existsSync(complete)) return prefix;

  process.stderr.write(`Installing ${packages.join(', ')} into ${prefix}\n`);
  rmSync(prefix, { recursive: true, force: true });
  const { error, status, stderr } = spawnSync(
    'micromamba',
    ['create', '--yes', '--quiet', '--prefix', prefix, '--channel', 'conda-forge', ...packages],
    { encoding: 'utf8', env: process.env },
  );
  if (error) throw (error as NodeJS.ErrnoException).code === 'ENOENT' ? new Error(NO_MICROMAMBA) : error;
  if (status !== 0) throw new Error(`micromamba could not install ${packages.join(', ')}:\n${stderr}`);
  writeFileSync(complete, '');
  return prefix;
}
