"""An assistant with memory and no framework. Run it as: python plain.py USER MODEL"""

import sys
from uuid import uuid4

from openai import OpenAI

from remanent import Memory


def talk(client, model, user, questions):
    """Hold one conversation, and yield each reply."""
    with Memory("assistant.db") as memory:
        own, session, history = memory.within("users", user), str(uuid4()), []
        for question in questions:
            history.append({"role": "user", "content": question})
            known = own.brief(query=question, session=session).text
            system = {"role": "system", "content": f"You are a helpful assistant.\n\n{known}"}
            history.append(client.chat.completions.create(model=model, messages=[system, *history]).choices[0].message)
            own.capture(history, session=session)
            yield history[-1].content


if __name__ == "__main__":
    for reply in talk(OpenAI(), sys.argv[2], sys.argv[1], sys.stdin):
        print(reply)
