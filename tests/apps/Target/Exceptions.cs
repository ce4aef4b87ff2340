using System;

// Types whose names a runtime reports otherwise than people write them.
namespace Shop
{
    class MissingException<T> : SystemException { }

    class Till
    {
        public class JammedException : SystemException { }
    }
}
