import { readFileSync } from 'node:fs';

/** Lambda gives a function a whole core at this size, and a part of one in proportion below it. */
export const MB_PER_CORE = 1769;
const TICK_MS = 20;

/** Of all the process's threads. Linux counts in hundredths of a second. */
export function cpuSeconds(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ');
  return (Number(fields[11]) + Number(fields[12])) / 100;
}

/** Pauses a child process whenever it has used more than Lambda would give it. Returns a function that ends this. */
export function holdToShare(pid: number, memoryMb: number): () => void {
  let [credit, used, at] = [0, cpuSeconds(pid), performance.now()];
  const timer = setInterval(() => {
    const [nowUsed, now] = [cpuSeconds(pid), performance.now()];
    // Idle time saves up nothing but a moment.
    credit = Math.min(0.01, credit + ((now - at) / 1000) * (memoryMb / MB_PER_CORE) - (nowUsed - used));
    [used, at] = [nowUsed, now];
    process.kill(pid, credit < 0 ? 'SIGSTOP' : 'SIGCONT');
  }, TICK_MS);
  return () => {
    clearInterval(timer);
    process.kill(pid, 'SIGCONT');
  };
}
