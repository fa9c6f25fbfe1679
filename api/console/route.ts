import { useEffect, useState } from 'preact/hooks'

export const linkTo = (...segments: string[]): string => `#/${segments.map(encodeURIComponent).join('/')}`

function readRoute(): string[] {
  try {
    return location.hash.split('/').slice(1).map(decodeURIComponent)
  } catch {
    return []
  }
}

/** The segments of the address after `#/`. */
export function useRoute(): string[] {
  const [route, setRoute] = useState(readRoute)
  useEffect(() => {
    const follow = (): void => setRoute(readRoute())
    addEventListener('hashchange', follow)
    follow()
    return () => removeEventListener('hashchange', follow)
  }, [])
  return route
}
