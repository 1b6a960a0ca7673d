/** Gives the start of each of the last `count` days and of tomorrow, in seconds, by local time. */
export function midnights(count: number, now = new Date()) {
  return Array.from({ length: count + 1 }, (_, at) => {
    const day = now.getDate() - count + 1 + at;
    return new Date(now.getFullYear(), now.getMonth(), day).getTime() / 1000;
  });
}

/** Gives the local start of a day such as "2026-03-08", or of one so many days `later`. */
export function startOf(day: string, later = 0) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + later);
  date.setHours(0, 0, 0, 0);
  return Number.isNaN(date.getTime()) ? undefined : date.getTime() / 1000;
}
