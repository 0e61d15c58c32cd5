import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** The build defines this, so that an installed berth needs no git. */
declare const BUILT_VERSION: string | undefined;

/** `git archive` fills these in, because .gitattributes gives this file `export-subst`. */
const ARCHIVED = { tag: '$Format:%(describe:tags=true,match=v[0-9]*)$', commit: '$Format:%h$' };

const TAGGED =
  /^v(?<minor>\d+\.\d+)\.(?<patch>\d+)(?<pre>-[0-9A-Za-z.]+)??(?:-(?<distance>\d+)-g(?<commit>[0-9a-f]+))?$/;

/**
 * Turns the output of `git describe` into semver that sorts in commit order. A build after a release
 * becomes a pre-release of the next patch, since `1.0.0-3` would sort before `1.0.0`.
 */
export function toSemver(description: string): string {
  const clean = description.replace(/-dirty$/, '');
  const { minor, patch, pre, distance, commit } = TAGGED.exec(clean)?.groups ?? {};
  const build = [commit ?? /^[0-9a-f]{4,}$/.exec(clean)?.[0], clean !== description && 'dirty'];
  const metadata = build.filter(Boolean).join('.');
  if (!minor) return `0.0.0+${metadata || 'unknown'}`;

  let core = `${minor}.${patch}${pre ?? ''}`;
  if (distance) core = pre ? `${core}.${distance}` : `${minor}.${Number(patch) + 1}-0.${distance}`;
  return metadata ? `${core}+${metadata}` : core;
}

function describeSource(): string {
  if (!ARCHIVED.commit.startsWith('$')) return ARCHIVED.tag.startsWith('v') ? ARCHIVED.tag : ARCHIVED.commit;
  const root = new URL('../..', import.meta.url);
  // Otherwise git would describe whatever repository this copy happens to lie in.
  if (!existsSync(new URL('.git', root))) return '';
  try {
    return execFileSync('git', ['describe', '--tags', '--match=v[0-9]*', '--always', '--dirty'], {
      cwd: fileURLToPath(root),
      encoding: 'utf8',
      stdio: ['ignore', 'pipe', 'ignore'],
    }).trim();
  } catch {
    return '';
  }
}

let fromSource: string | undefined;

/** berth's version, as semver. */
export function version(): string {
  return typeof BUILT_VERSION === 'string' ? BUILT_VERSION : (fromSource ??= toSemver(describeSource()));
}
