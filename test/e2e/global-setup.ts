import { execFileSync } from 'node:child_process';
import { installPrograms } from './harness/programs.ts';

/** Done before the first test, whose time limit is too short for a download. */
export default function setUp(): void {
  installPrograms();
  if (!process.env.E2E_SKIP_BUILD) execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });
}
