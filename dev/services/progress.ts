const reportEveryMs = 5000

/** Runs `work`, saying on stderr that it began, that it goes on and how long it took. It may `report` a detail. */
export async function step<T>(title: string, work: (report: (detail: string) => void) => Promise<T>): Promise<T> {
  const began = performance.now()
  const elapsed = (): string => `${Math.round((performance.now() - began) / 1000)} s`
  let detail = ''
  console.error(`${title}...`)
  const timer = setInterval(() => console.error(`  ${title}: ${elapsed()}${detail && `, ${detail}`}`), reportEveryMs)
  try {
    const result = await work((latest) => (detail = latest))
    console.error(`${title}: done in ${elapsed()}`)
    return result
  } finally {
    clearInterval(timer)
  }
}
