// What the viewer's server sends, as far as the type-checked modules read it. Each shape names the Go type that it follows.

declare namespace api {
  /** source */
  interface Source {
    id: string;
    name: string;
    target: string;
    started?: string;
    file?: string;
    live: boolean;
    steered: boolean;
    faults?: { spec: string }[];
    held?: unknown[];
  }

  /** summary */
  interface Summary {
    model: boolean;
    sessions?: string[];
    told?: AccountLine[];
    events: number;
    loading: boolean;
    ended: boolean;
    problem?: string;
  }

  /** accountLine */
  interface AccountLine {
    text: string;
    word: string;
    tone: string;
    session?: string;
    seq?: number;
  }

  /** diagram.Cell */
  interface Cell {
    seq: number;
    class: string;
    share: number;
    title: string;
  }

  /** diagram.Detail */
  interface Detail {
    call?: number;
  }

  /** diagram.Body */
  interface Body {
    text: string;
    json?: boolean;
    blocks?: Block[];
    failed?: boolean;
  }

  /** content.Block */
  interface Block {
    kind: string;
    role?: string;
    uri?: string;
    name?: string;
    mimeType?: string;
    value: string;
    extension?: string;
  }

  /** draft */
  interface Draft {
    seq?: number;
    session: string;
    method: string;
    tool?: string;
    params: string;
    input: string;
    definition?: string;
    recorded?: AnsweredCall;
  }

  /** answeredCall */
  interface AnsweredCall {
    body: Body;
    took?: number;
  }

  /** openSession */
  interface OpenSession {
    name: string;
    client?: string;
  }

  /** copiedCommand */
  interface CopiedCommand {
    line: string;
    note?: string;
  }

  /** control.Mistake */
  interface Mistake {
    line: number;
    column: number;
    problem: string;
  }

  /** toolsView */
  interface Tools {
    tools: Tool[];
    seq?: number;
    partial: boolean;
    problems: Problem[];
  }

  /** toolView. One that was called but is not listed has an empty definition, and null for its hints and problems. */
  interface Tool {
    index: number;
    name: string;
    hints: string[] | null;
    bytes: number;
    tokens: number;
    problems: Problem[] | null;
    definition: string;
    use: { calls: number; errors: number; unanswered: number; answered: number; median: number; slowest: number };
  }

  /** report.Problem */
  interface Problem {
    outcome: string;
    common?: boolean;
    message: string;
    hint: string;
  }
}
