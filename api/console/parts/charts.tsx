import type { VNode } from 'preact'
import { useEffect, useRef } from 'preact/hooks'
import uPlot from 'uplot'
import { count } from '../../overview.ts'
import type { Sample } from '../live.ts'
import { Card } from './basics.tsx'

const HEIGHT = 170
const LEAST_SECONDS = 30
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 })
const clock = (seconds: number): string => new Date(seconds * 1000).toLocaleTimeString('en-GB')

type Figure = 'rate' | 'lag'

function optionsFor(box: HTMLElement, figure: Figure, label: string): uPlot.Options {
  const colour = (name: string) => (): string => getComputedStyle(box).getPropertyValue(`--${name}`)
  const axis = { stroke: colour('muted'), ticks: { show: false }, font: '11px system-ui, sans-serif' }
  return {
    width: box.clientWidth,
    height: HEIGHT,
    padding: [10, 26, 0, 0],
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { range: (_plot, first, last) => [Math.min(first, last - LEAST_SECONDS), last] },
      y: { range: (_plot, _least, most) => [0, Math.max(most * 1.15, 4)] },
    },
    axes: [
      { ...axis, size: 26, space: 90, grid: { show: false }, values: (_plot, times) => times.map(clock) },
      {
        ...axis,
        size: 46,
        grid: { stroke: colour('line'), width: 1 },
        values: (_plot, amounts) => amounts.map((amount) => compact.format(amount)),
      },
    ],
    series: [
      { label: 'Time', value: (_plot, at: number | null) => (at === null ? '' : clock(at)) },
      {
        label,
        value: (_plot, amount: number | null) => count(amount),
        stroke: colour(figure),
        fill: () => `${colour(figure)()}22`,
        width: 2,
        points: { show: false },
      },
    ],
  }
}

function Chart({ data, figure, label }: { data: uPlot.AlignedData; figure: Figure; label: string }): VNode {
  const box = useRef<HTMLDivElement>(null)
  const plot = useRef<uPlot | null>(null)
  useEffect(() => {
    const element = box.current
    if (!element) return undefined
    const made = (plot.current = new uPlot(optionsFor(element, figure, label), data, element))
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }))
    observer.observe(element)
    const [scheme, redraw] = [matchMedia('(prefers-color-scheme: dark)'), (): void => made.redraw()]
    scheme.addEventListener('change', redraw)
    return () => {
      scheme.removeEventListener('change', redraw)
      observer.disconnect()
      made.destroy()
    }
  }, [])
  useEffect(() => plot.current?.setData(data), [data])
  return <div class="chart" ref={box} role="img" aria-label={`${label}, now ${count(data[1]?.at(-1))}`} />
}

/** Throughput and lag of one connector, or of all together. An unknown figure leaves a gap. */
export function Charts({ history, name }: { readonly history: readonly Sample[]; readonly name?: string }): VNode {
  const series = (figure: Figure): uPlot.AlignedData => [
    history.map(({ at }) => at),
    history.map(({ figures }) => {
      const chosen = name === undefined ? [...figures.values()] : [figures.get(name)]
      const known = chosen.flatMap((one) => one?.[figure] ?? [])
      return known.length === 0 ? null : known.reduce((sum, amount) => sum + amount)
    }),
  ]
  return (
    <div class="pair">
      <Card title="Records written a second">
        <Chart data={series('rate')} figure="rate" label="Records/s" />
      </Card>
      <Card title="Records behind">
        <Chart data={series('lag')} figure="lag" label="Records" />
      </Card>
    </div>
  )
}
