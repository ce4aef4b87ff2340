module Agents.SilentAgent

let firstOrder () =
    let agent = new MailboxProcessor<string>(fun _ -> async { () })
    let next = async { return! agent.Receive() }
    Async.RunSynchronously next |> ignore // CAUSE
    printfn "done"
